//! Drives `serve` and `replay` with real parts on loopback: pseudo-terminals, sockets, mosquitto and nats-server.
#![cfg(unix)]

mod brokers;
mod devices;
mod options;
mod recording;
#[expect(dead_code, reason = "it also serves the other commands' tests")]
#[path = "../command/scratch.rs"]
mod scratch;
mod streams;
mod support;
mod web;
