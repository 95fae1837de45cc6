//! A study's statistics against SciPy (`references/paired_tests.py`).

use rangefuse_lab::study::{PairedTest, Spread};
use serde::Deserialize;

#[derive(Deserialize)]
struct Case {
    first: Vec<f64>,
    second: Vec<f64>,
    /// The first values' mean and standard deviation, then t and p.
    expected: [f64; 4],
}

#[test]
fn spread_and_t_test_match_scipy() {
    let cases: Vec<Case> = serde_json::from_str(include_str!("vectors/paired_tests.json")).unwrap();
    for Case { first, second, expected } in cases {
        let (spread, test) = (Spread::of(&first), PairedTest::new(&first, &second).unwrap());
        for (found, expected) in [spread.mean, spread.sd, test.t, test.p_value].into_iter().zip(expected) {
            assert!((found / expected - 1.0).abs() < 1e-9, "{found} for {expected}");
        }
    }
}

#[test]
fn without_variation_there_is_no_spread_and_no_test() {
    assert_eq!(Spread::of(&[0.1; 6]), Spread { mean: 0.1, sd: 0.0 });
    assert_eq!(PairedTest::new(&[0.3], &[0.1]), None);
    assert_eq!(PairedTest::new(&[0.3; 6], &[0.1; 6]), None);
    assert_eq!(PairedTest::new(&[0.3, 0.2], &[0.3, 0.2]), None);
}
