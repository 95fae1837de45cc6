//! Runs a job beside the interpreter: without the GIL, with notices logged, and stopping on Ctrl-C.

use std::{
    panic::resume_unwind,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use pyo3::{create_exception, exceptions::PyValueError, prelude::*};
use rangefuse::Monitor;

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);
/// As the command's main thread has.
const STACK_BYTES: usize = 8 << 20;

create_exception!(rangefuse, Error, PyValueError, "An input or a setting that cannot be used.");

pub fn exception(error: rangefuse::Error) -> PyErr {
    match error {
        rangefuse::Error::Write(error) => error.into(),
        _ => Error::new_err(error.to_string()),
    }
}

pub fn log(py: Python, notice: &str) -> PyResult<()> {
    py.import("logging")?.call_method1("getLogger", ("rangefuse",))?.call_method1("warning", ("%s", notice)).map(drop)
}

#[derive(Default)]
struct State {
    stop: AtomicBool,
    writing: AtomicBool,
}

struct Relay {
    state: Arc<State>,
    notices: mpsc::Sender<String>,
}

impl Monitor for Relay {
    fn notice(&mut self, text: &str) {
        drop(self.notices.send(text.to_owned()));
    }

    fn before_writing(&mut self) {
        // The caller may have gone on, so no file must appear now.
        if !self.state.writing.swap(true, SeqCst) && self.should_stop() {
            resume_unwind(Box::new(()));
        }
    }

    fn should_stop(&mut self) -> bool {
        self.state.stop.load(SeqCst)
    }
}

/// After Ctrl-C, a job that has staged files is waited for, so that it can clear them away. Any other is left to end by itself.
pub fn run<T: Send + 'static>(
    py: Python,
    job: impl FnOnce(&mut dyn Monitor) -> Result<T, rangefuse::Error> + Send + 'static,
) -> PyResult<T> {
    let (state, (sender, mut notices)) = (Arc::new(State::default()), mpsc::channel());
    let mut relay = Relay { state: state.clone(), notices: sender };
    let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || job(&mut relay))?;
    loop {
        let notices = &mut notices;
        let heard = match py.detach(move || notices.recv_timeout(SIGNAL_INTERVAL)) {
            Ok(notice) => log(py, &notice),
            Err(RecvTimeoutError::Timeout) => Ok(()),
            Err(RecvTimeoutError::Disconnected) => break,
        };
        if let Err(interruption) = heard.and_then(|()| py.check_signals()) {
            state.stop.store(true, SeqCst);
            if state.writing.load(SeqCst) {
                py.detach(|| drop(worker.join()));
            }
            return Err(interruption);
        }
    }
    worker.join().unwrap_or_else(|panic| resume_unwind(panic)).map_err(exception)
}
