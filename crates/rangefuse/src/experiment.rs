//! What `study` and `tune` share: labelled recordings, trainings that can be stopped, and files to resume from.

use std::{
    fmt::Debug,
    hash::{DefaultHasher, Hasher},
    io::{self, Write},
    ops::ControlFlow,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
};

use rangefuse_core::Recording;
use rangefuse_io::{Input, OutputFile, ReadOptions};
use rangefuse_nn::{DirectModel, DirectSettings, TrainError, TrainSummary, train_direct};
use serde::Serialize;

use crate::{Device, Error, Monitor};

/// Also adds the files that were read to `files`.
pub(crate) fn read_recordings(
    paths: &[PathBuf],
    options: &ReadOptions,
    files: &mut Vec<PathBuf>,
    monitor: &mut dyn Monitor,
) -> Result<Vec<Recording>, Error> {
    let read = |path: &PathBuf| {
        let input = Input::open(path, options)?;
        input.notices().iter().for_each(|notice| monitor.notice(notice));
        input.require_site()?;
        files.extend(input.files());
        Ok(input.into_recording()?)
    };
    paths.iter().map(read).collect()
}

/// Trains to the end, calling `on_step` after each step; `None` if `stop` was set first.
pub(crate) fn train_unless_stopped(
    recordings: &[Recording],
    settings: &DirectSettings,
    device: Device,
    stop: &AtomicBool,
    on_step: impl Fn(),
) -> Result<Option<(DirectModel, TrainSummary)>, TrainError> {
    let observer = |_: &_| {
        on_step();
        if stop.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    Ok(Some(train_direct(recordings, settings, device, observer)?).filter(|(_, summary)| !summary.interrupted))
}

/// Names saved work by all that it depends on, this version of the program included.
pub(crate) fn fingerprint(value: &impl Debug) -> String {
    struct Sink(DefaultHasher);
    impl std::fmt::Write for Sink {
        fn write_str(&mut self, text: &str) -> std::fmt::Result {
            self.0.write(text.as_bytes());
            Ok(())
        }
    }
    let mut sink = Sink(DefaultHasher::new());
    std::fmt::write(&mut sink, format_args!("{} {value:?}", env!("CARGO_PKG_VERSION"))).expect("hashing cannot fail");
    format!("{:016x}", sink.0.finish())
}

/// Of what the recordings hold, whatever their files are called.
pub(crate) fn fingerprint_of(recordings: &[Recording]) -> String {
    fingerprint(&recordings.iter().map(|it| (it.site.anchors(), &it.samples, &it.truth)).collect::<Vec<_>>())
}

pub(crate) fn save_json(path: &Path, value: &impl Serialize, inputs: &[PathBuf]) -> io::Result<()> {
    let mut file = OutputFile::create(path, inputs)?;
    file.write_all(&serde_json::to_vec(value)?)?;
    file.commit()
}
