//! The live service: bytes from devices and brokers go in, and positions go out to robots, dashboards and a web map.
//!
//! ```text
//! inputs → Feed → queue → Engine (a Session) → a queue each → outputs, recording, map
//! ```
//!
//! One thread tracks. Every queue is bounded and counts what it drops, so no other part can stall that thread.

mod address;
mod cluster;
mod demo;
mod encode;
mod engine;
mod error;
mod input;
mod job;
pub mod limits;
mod log_file;
mod mqtt;
mod options;
mod output;
mod queue;
mod record;
mod replay;
mod service;
mod status;
mod tls;
mod web;

pub use demo::Demo;
pub use encode::Origin;
pub use error::Error;
pub use options::{NewSession, ServeOptions, WebOptions};
pub use replay::Replay;
pub use service::Service;
pub use tls::TlsFiles;
pub use web::FloorPlan;
