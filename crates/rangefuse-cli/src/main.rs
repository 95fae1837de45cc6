//! The `rangefuse` command.

fn main() {}
