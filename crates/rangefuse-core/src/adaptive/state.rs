//! Where each quantity sits in the state vector.

/// Of the IMU in an inertial hypothesis, otherwise of the antenna. Site frame, m.
pub const POSITION: usize = 0;
pub const HEIGHT: usize = POSITION + 2;
/// Site frame, m/s.
pub const VELOCITY: usize = 3;
/// In an inertial hypothesis the accelerometer's bias (body frame), otherwise the acceleration (site frame). m/s².
pub const ACCELERATION: usize = 6;
/// A small rotation about the site's axes, applied to the hypothesis's attitude. rad.
pub const ATTITUDE: usize = 9;
pub const YAW: usize = ATTITUDE + 2;
/// Body frame, rad/s.
pub const GYRO_BIAS: usize = 12;
/// From the IMU to the antenna. Body frame, m.
pub const LEVER_ARM: usize = 15;
/// The first state that is about ranges rather than motion: the offset common to all of them, m.
pub const COMMON_OFFSET: usize = 18;
/// The share by which all ranges are too long.
pub const SCALE: usize = 19;
/// How much the bias grows for each factor of e in distance, m.
pub const DISTANCE_BIAS: usize = 20;
/// Two states: how the bias varies with the cosine and the sine of twice the anchor's bearing from the tag, m.
pub const PATTERN: usize = 21;
/// Two states follow for each link that holds a slot.
pub const FIRST_LINK: usize = 23;

/// The most links that are calibrated at one time. It bounds the cost of a range, however large the site.
pub const MAX_SLOTS: usize = 16;
/// Rows are padded to whole vectors of this many numbers.
pub const LANES: usize = 8;
pub const MAX_STATES: usize = (FIRST_LINK + 2 * MAX_SLOTS).next_multiple_of(LANES);

/// A link's constant offset, m.
pub const fn link_offset(slot: usize) -> usize {
    FIRST_LINK + 2 * slot
}

/// A link's multipath bias, which changes as the tag moves, m.
pub const fn link_multipath(slot: usize) -> usize {
    link_offset(slot) + 1
}

/// A value for every state; those not in use are zero.
pub type StateVector = [f64; MAX_STATES];
