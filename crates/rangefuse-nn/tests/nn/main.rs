//! One test binary, as each links Burn.

mod direct;
mod features;
mod kernels;
mod layers;
mod model_file;
mod references;
mod support;
