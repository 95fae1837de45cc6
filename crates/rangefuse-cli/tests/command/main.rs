//! Drives the real binary as a user would.

mod evaluating;
mod scratch;
mod tracking;
