//! Simulator, error metrics and reports for UWB tracking.
