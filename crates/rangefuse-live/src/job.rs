//! A part's work, on a thread of its own if it blocks and otherwise on the runtime.

use std::{pin::Pin, thread};

use tokio::runtime::{Builder, Handle};

use crate::Error;

/// Work that starts only once every part has been found in order.
pub(crate) enum Job {
    Thread(Box<dyn FnOnce() + Send>),
    Task(Pin<Box<dyn Future<Output = ()> + Send>>),
}

pub(crate) enum Running {
    Thread(thread::JoinHandle<()>),
    Task(tokio::task::JoinHandle<()>),
}

impl Job {
    pub fn thread(work: impl FnOnce() + Send + 'static) -> Self {
        Self::Thread(Box::new(work))
    }

    pub fn task(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self::Task(Box::pin(work))
    }

    pub fn start(self, runtime: &Handle) -> Running {
        match self {
            Self::Thread(work) => Running::Thread(thread::spawn(work)),
            Self::Task(work) => Running::Task(runtime.spawn(work)),
        }
    }
}

impl Running {
    pub fn is_finished(&self) -> bool {
        match self {
            Self::Thread(thread) => thread.is_finished(),
            Self::Task(task) => task.is_finished(),
        }
    }
}

/// One thread serves every socket.
pub(crate) fn start_runtime() -> Result<Handle, Error> {
    let runtime = Builder::new_current_thread().enable_all().build().map_err(|cause| Error::about("runtime", cause))?;
    let handle = runtime.handle().clone();
    thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    Ok(handle)
}
