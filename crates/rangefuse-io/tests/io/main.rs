//! The readers and writers, driven as their users drive them.

mod layout;
mod support;
