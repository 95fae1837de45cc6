//! Files and folders that appear whole or not at all.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use tempfile::{Builder, TempDir, TempPath};

use crate::{error::naming, layout};

const STAGING_PREFIX: &str = ".rangefuse-";

/// A file that takes its place on [`OutputFile::commit`]; dropped before that, it leaves no trace.
///
/// A link is followed and kept. `-`, a device or a pipe is written as the data comes.
pub struct OutputFile {
    path: PathBuf,
    writer: BufWriter<Box<dyn Write + Send>>,
    /// The file being written, and where it goes.
    staged: Option<(TempPath, PathBuf)>,
}

impl OutputFile {
    /// Refuses a path that is one of `inputs`, or a file of a recording among them.
    pub fn create(path: &Path, inputs: &[PathBuf]) -> io::Result<Self> {
        let (writer, staged) = Self::open(path, inputs).map_err(|error| naming(path, error))?;
        Ok(Self { path: path.to_owned(), writer: BufWriter::new(writer), staged })
    }

    #[expect(clippy::type_complexity, reason = "the two fields that depend on the kind of file")]
    fn open(path: &Path, inputs: &[PathBuf]) -> io::Result<(Box<dyn Write + Send>, Option<(TempPath, PathBuf)>)> {
        if path == Path::new("-") || path == Path::new("/dev/stdout") {
            return Ok((Box::new(io::stdout()), None));
        }
        let existing = path.metadata().ok();
        if existing.as_ref().is_some_and(fs::Metadata::is_dir) || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(io::Error::new(io::ErrorKind::IsADirectory, "this is a folder, where a file is expected"));
        }
        refuse_input(path, inputs)?;
        let Some(target) = link_target(path)?.filter(|_| existing.as_ref().is_none_or(fs::Metadata::is_file)) else {
            return Ok((Box::new(File::options().append(true).open(path)?), None));
        };
        // Renaming would pass over the file's protection.
        if existing.is_some() {
            File::options().append(true).open(&target)?;
        }
        let create = |path: &Path| File::create_new(path);
        let (file, staged) = Builder::new().prefix(STAGING_PREFIX).make_in(parent_of(&target), create)?.into_parts();
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions())?;
        }
        Ok((Box::new(file), Some((staged, target))))
    }

    pub fn commit(mut self) -> io::Result<()> {
        self.flush()?;
        drop(self.writer);
        let Some((staged, target)) = self.staged else { return Ok(()) };
        staged.persist(target).map_err(|failure| naming(&self.path, failure.error))
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes).map_err(|error| naming(&self.path, error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush().map_err(|error| naming(&self.path, error))
    }
}

/// A folder whose files take their places on [`OutputDir::commit`]. Other files already in it stay.
pub struct OutputDir {
    target: PathBuf,
    staging: TempDir,
    inputs: Vec<PathBuf>,
}

impl OutputDir {
    /// No file among `inputs`, or of a recording among them, will be replaced.
    pub fn create(path: &Path, inputs: &[PathBuf]) -> io::Result<Self> {
        let create = || {
            let target = std::path::absolute(link_target(path)?.unwrap_or(path.to_owned()))?;
            let nearest = target.ancestors().find(|folder| folder.exists()).unwrap_or(&target);
            if !nearest.is_dir() {
                return Err(io::Error::new(io::ErrorKind::NotADirectory, "this is a file, where a folder is expected"));
            }
            let staging = Builder::new().prefix(STAGING_PREFIX).tempdir_in(nearest)?;
            Ok(Self { target, staging, inputs: inputs.to_vec() })
        };
        create().map_err(|error| naming(path, error))
    }

    /// Where to write meanwhile.
    pub fn path(&self) -> &Path {
        self.staging.path()
    }

    /// Where the files will be.
    pub fn target(&self) -> &Path {
        &self.target
    }

    /// Creates a file in [`OutputDir::path`].
    pub fn file(&self, name: &str) -> io::Result<File> {
        let target = self.target.join(name);
        refuse_input(&target, &self.inputs)
            .and_then(|()| File::create(self.path().join(name)))
            .map_err(|error| naming(&target, error))
    }

    pub fn commit(self) -> io::Result<()> {
        let mut moves = Vec::new();
        self.plan(self.path(), &self.target, &mut moves)?;
        fs::create_dir_all(&self.target).map_err(|error| naming(&self.target, error))?;
        moves.iter().try_for_each(|(from, to)| fs::rename(from, to).map_err(|error| naming(to, error)))
    }

    /// Finds every obstacle before anything is moved.
    fn plan(&self, staged: &Path, target: &Path, moves: &mut Vec<(PathBuf, PathBuf)>) -> io::Result<()> {
        for entry in staged.read_dir()? {
            let name = entry?.file_name();
            let (from, to) = (staged.join(&name), target.join(&name));
            if from.is_dir() && to.is_dir() {
                self.plan(&from, &to, moves)?;
                continue;
            }
            if to.exists() && from.is_dir() != to.is_dir() {
                return Err(naming(&to, io::Error::other("this is in the way; remove it or choose another folder")));
            }
            refuse_input(&to, &self.inputs).map_err(|error| naming(&to, error))?;
            moves.push((from, to));
        }
        Ok(())
    }
}

fn parent_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Where a chain of links ends, even if nothing is there yet; `None` if it leads to an open descriptor.
fn link_target(path: &Path) -> io::Result<Option<PathBuf>> {
    const MAX_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        if path.starts_with("/proc") || path.starts_with("/dev/fd") {
            return Ok(None);
        }
        match path.read_link() {
            Ok(next) => path = parent_of(&path).join(next),
            Err(_) => return Ok(Some(path)),
        }
    }
    Err(io::Error::other("too many levels of links"))
}

fn refuse_input(path: &Path, inputs: &[PathBuf]) -> io::Result<()> {
    let Some(output) = path.canonicalize().ok().filter(|output| output.is_file()) else { return Ok(()) };
    let parts = inputs.iter().flat_map(|input| layout::ALL.map(|name| layout::file_or_part(input, name)));
    if parts.filter_map(|part| part.canonicalize().ok()).any(|input| input == output) {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "this is an input; write to another place"));
    }
    Ok(())
}
