//! The filters' algebra against FilterPy (`references/baselines_filterpy.py`) and finite differences.

use serde_json::Value;

use super::{
    BaselineKind,
    motion::{Agility, Belief, StateMatrix, StateVector, Stride},
    ranging::{Correction, Linearised},
    smoother::Hindsight,
};
use crate::{Mat3, Vec2, Vec3};

fn vectors() -> Value {
    serde_json::from_str(include_str!("../../tests/vectors/baselines.json")).unwrap()
}

fn numbers(value: &Value) -> impl Iterator<Item = f64> {
    value.as_array().unwrap().iter().map(|number| number.as_f64().unwrap())
}

fn filter(kind: BaselineKind, vectors: &Value) -> Vec<(Stride, Correction, Belief)> {
    let (start_m, start_m2) = (numbers(&vectors["start_m"]), numbers(&vectors["start_m2"]));
    let mut belief = Belief::new(Vec3::from_iterator(start_m), Mat3::from_iterator(start_m2));
    let step = |step: &Value| {
        let (mut stride, acceleration) = (Stride::default(), &step["acceleration"]);
        let acceleration_mps2 = acceleration.is_array().then(|| Vec2::from_iterator(numbers(acceleration)));
        // In two parts, to check that they add up.
        [0.25, 0.75].iter().for_each(|share| stride.extend(share * step["dt"].as_f64().unwrap(), acceleration_mps2));
        belief.predict(&stride, Agility { horizontal_m2ps3: 0.3, vertical_m2ps3: 0.03 });
        let linearised = Linearised::new(kind, &belief, Vec3::from_iterator(numbers(&step["anchor"])));
        (stride, linearised.correct(&mut belief, step["range"].as_f64().unwrap(), 0.15 * 0.15), belief.clone())
    };
    vectors["steps"].as_array().unwrap().iter().map(step).collect()
}

fn distance(belief: &Belief, expected: &Value) -> f64 {
    let mean = (belief.mean - StateVector::from_iterator(numbers(&expected["mean"]))).amax();
    mean.max((belief.covariance - StateMatrix::from_iterator(numbers(&expected["covariance"]))).amax())
}

#[test]
fn each_filter_agrees_with_filterpy_and_not_with_the_others() {
    let (vectors, names) = (vectors(), ["ekf", "ukf", "ckf"]);
    for (kind, name) in BaselineKind::ALL.into_iter().zip(names) {
        let (_, _, belief) = filter(kind, &vectors).pop().unwrap();
        for other in names {
            let distance = distance(&belief, &vectors[other]);
            assert!(if other == name { distance < 1e-9 } else { distance > 1e-3 }, "{name} to {other}: {distance}");
        }
    }
}

#[test]
fn the_smoother_agrees_with_filterpy() {
    let (vectors, mut hindsight) = (vectors(), Hindsight::default());
    let steps = filter(BaselineKind::Ekf, &vectors);
    for (stride, correction, _) in steps[1..].iter().rev() {
        hindsight.undo_correction(correction);
        hindsight.undo_move(stride);
    }
    let distance = distance(&hindsight.apply(&steps[0].2), &vectors["smoothed_first"]);
    assert!(distance < 1e-9, "{distance}");
}

/// The range is the model's only function that is not linear.
#[test]
fn the_range_gradient_matches_central_differences() {
    let anchor_m = Vec3::new(1.0, -2.0, 2.5);
    let at = |position_m| Linearised::new(BaselineKind::Ekf, &Belief::new(position_m, Mat3::identity()), anchor_m);
    for (_, _, belief) in filter(BaselineKind::Ekf, &vectors()) {
        let moved = |axis, step_m| at(belief.position_site_m().0 + Vec3::ith(axis, step_m));
        let numeric = Vec3::from_fn(|axis, _| (moved(axis, 1e-6).distance_m - moved(axis, -1e-6).distance_m) / 2e-6);
        assert!((moved(0, 0.0).gradient - numeric).amax() < 1e-8);
    }
    assert_eq!(at(anchor_m).gradient, Vec3::zeros());
}
