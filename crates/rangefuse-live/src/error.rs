//! What stops a service from starting, or makes its run a failure.

use std::{fmt::Display, path::Path};

/// The message is complete, fit to show, and holds no secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

impl Error {
    pub(crate) fn about(subject: impl Display, cause: impl Display) -> Self {
        Self(format!("{subject}: {cause}"))
    }

    pub(crate) fn in_file(path: &Path, cause: impl Display) -> Self {
        Self::about(path.display(), cause)
    }
}

/// Why a connection or a write failed. The service says so and tries again.
pub(crate) type Fault = Box<dyn std::error::Error + Send + Sync>;
