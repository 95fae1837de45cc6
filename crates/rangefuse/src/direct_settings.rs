//! The TOML file of `direct`'s settings, which `tune` writes and `train` and `study` take.

use std::{fs::File, io::Read, path::Path};

use rangefuse_nn::DirectSettings;

use crate::Error;

/// Far more than any settings fill, so that a log given by mistake is not read into memory.
const MAX_FILE_BYTES: u64 = 1 << 16;

/// What the file leaves out keeps its default.
pub fn read_direct_settings(path: &Path) -> Result<DirectSettings, Error> {
    let mut text = String::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text));
    if read.map_err(|cause| Error::unusable(path, cause))? as u64 > MAX_FILE_BYTES {
        return Err(Error::unusable(path, "not a settings file: it is larger than 64 KiB"));
    }
    let settings: DirectSettings = toml::from_str(&text).map_err(|cause| Error::unusable(path, cause))?;
    settings.check().map_err(|cause| Error::unusable(path, cause))?;
    if settings.training.random_split {
        return Err(Error::unusable(path, "`random_split` leaks, so only `study --split random` sets it"));
    }
    Ok(settings)
}
