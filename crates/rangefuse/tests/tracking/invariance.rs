//! What must make no difference to the network's judgements.

use rangefuse::{Anchor, Method, Recording, Rotation, Site, Vec3};

use crate::support::{ROOM, between, settings, simulate, track};

#[test]
fn moving_turning_and_reordering_the_site_only_moves_the_track() {
    let recording = simulate(&format!("{ROOM}\nduration_s = 30\narea_m = [[1, 1], [7, 5]]"));
    let moved = |position_m: Vec3| Rotation::from_euler_angles(0.0, 0.0, 1.0) * position_m + Vec3::new(5e5, -4e6, 0.0);
    let anchors = recording.site.anchors().iter().rev();
    let anchors = anchors.map(|anchor| Anchor::new(anchor.id.clone(), moved(anchor.position_site_m)));
    let elsewhere = Recording { site: Site::new(anchors.collect()).unwrap(), ..recording.clone() };
    let [here, there] = [recording, elsewhere].map(|each| track(&settings(Method::Hybrid, Some(1.2)), &each).estimates);
    assert_eq!(here.len(), there.len());
    for (here, there) in between(&here, 3.0, 30.0).zip(between(&there, 3.0, 30.0)) {
        assert!((moved(here.position_site_m().unwrap()).xy() - there.xy_site_m).norm() < 0.005, "{here:?}");
    }
}

#[test]
fn a_tag_is_tracked_alike_alone_and_in_a_batch() {
    let crowd = simulate(&format!(
        "{ROOM}\nduration_s = 15\narea_m = [[1, 1], [7, 5]]\nradio = {{ dropouts_per_min = 5, dropout_s = 4 }}
        tags = [{{ id = 'a', count = 5, imu = {{}} }}, {{ id = 'b', count = 5 }}]"
    ));
    let together = track(&settings(Method::Hybrid, None), &crowd).estimates;
    for tag in [&together[0].tag, &together[together.len() - 1].tag] {
        let mut alone = crowd.clone();
        alone.samples.retain(|sample| sample.tag == *tag);
        let alone = track(&settings(Method::Hybrid, None), &alone).estimates;
        let batched: Vec<_> = together.iter().filter(|estimate| estimate.tag == *tag).collect();
        assert!(alone.len() > 100 && alone.len() == batched.len());
        // Matrix products round differently in batches of different sizes.
        assert!(alone.iter().zip(batched).all(|(a, b)| (a.xy_site_m - b.xy_site_m).norm() < 1e-5), "{tag}");
    }
}
