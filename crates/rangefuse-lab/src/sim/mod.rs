//! Simulates UWB ranges and IMU samples in a [`Scene`], with the truth and the makeup of each range's error.
//!
//! ```
//! use rangefuse_lab::sim::{Scene, Simulation};
//!
//! let hall = Scene::built_in("hall").unwrap();
//! let recording = Simulation::new(&hall, 1)?.into_recording();
//! assert_eq!(recording.site.anchors().len(), 4);
//! # Ok::<(), rangefuse_lab::sim::SceneError>(())
//! ```

mod carrier;
mod channel;
mod devices;
mod imu;
mod limits;
mod noise;
mod obstacles;
mod random;
mod random_devices;
mod ranging;
mod route;
mod scene;
mod simulation;
mod trajectory;

pub use devices::{Bias, ImuDevice, Powers, Propagation, Radio};
pub use limits::SceneError;
pub use ranging::RangeLabel;
pub use scene::{AnchorGrid, Body, Carrier, Column, Escort, People, Scene, SceneAnchor, Tag, Wall};
pub use simulation::{Event, Simulation};

use rangefuse_core::Rotation;

/// Every simulated value is rounded so, which keeps a recording short when it is written exactly.
fn six_decimals(value: f64) -> f64 {
    (value * 1e6).round() / 1e6
}

fn rounded_rotation(rotation: Rotation) -> Rotation {
    Rotation::new_unchecked(rotation.coords.map(six_decimals).into())
}
