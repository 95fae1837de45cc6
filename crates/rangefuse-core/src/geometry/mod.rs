//! From timestamps to distances, and from distances to a position.

mod recent;
mod tracker;
mod trilaterate;
mod two_way;

pub(crate) use recent::{RANGE_SIGMA_M, RecentRanges};
pub use tracker::Trilateration;
pub(crate) use tracker::{position_estimate, status_of};
pub use trilaterate::{Fix, Sphere, trilaterate};
pub use two_way::{METRES_PER_TICK, TwoWayExchange};
