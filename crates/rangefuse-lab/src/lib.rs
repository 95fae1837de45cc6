//! Simulator, error metrics and reports for UWB tracking.

pub mod check;
pub mod metrics;
pub mod report;
pub mod sim;
pub mod study;
