//! A file that only grows, and only by whole records.

use std::{
    fs::{File, TryLockError},
    io::{self, Read, Seek, SeekFrom, Write},
    path::Path,
};

use rangefuse_io::limits::MAX_LINE_BYTES;

pub(crate) struct LogFile {
    file: File,
    header: &'static str,
}

impl LogFile {
    /// Makes the file, or goes on with one that begins with `opening`. `header` comes before the first record.
    pub fn open(path: &Path, header: &'static str, opening: &[u8]) -> io::Result<Self> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o640);
        let file = options.read(true).append(true).create(true).open(path)?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(io::Error::other("something else is writing to it"));
        }
        let mut start = Vec::new();
        (&file).take(file.metadata()?.len().min(opening.len() as u64)).read_to_end(&mut start)?;
        if !opening.starts_with(&start) {
            return Err(io::Error::other("it holds something else, so nothing is added to it"));
        }
        Ok(Self { file, header })
    }

    /// Removes the piece of a line that a crash left at the end.
    pub fn trim_cut_line(&mut self) -> io::Result<()> {
        let start = self.file.metadata()?.len().saturating_sub(MAX_LINE_BYTES as u64);
        let mut tail = Vec::new();
        self.file.seek(SeekFrom::Start(start))?;
        self.file.read_to_end(&mut tail)?;
        let whole = tail.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        self.file.set_len(start + whole as u64)
    }

    /// Adds all of `records` or, as on a full disk, none.
    pub fn append(&mut self, records: &[u8]) -> io::Result<()> {
        let length = self.file.metadata()?.len();
        let header = if length == 0 { self.header } else { "" };
        let written = self.file.write_all(header.as_bytes()).and_then(|()| self.file.write_all(records));
        written.inspect_err(|_| drop(self.file.set_len(length)))
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }
}
