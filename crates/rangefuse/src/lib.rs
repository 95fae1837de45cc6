//! Indoor positions from UWB ranges and IMU samples.
