//! Keyword arguments, parsed as the command's options so that both mean the same.

use std::ffi::OsString;

use clap::{
    Args, Command,
    error::{ContextKind, ErrorKind},
};
use pyo3::{exceptions::PyTypeError, prelude::*};

use crate::job::Error;

pub fn parse<T: Args>(words: Vec<OsString>) -> PyResult<T> {
    let command = T::augment_args(Command::new("rangefuse").no_binary_name(true).disable_help_flag(true));
    command.try_get_matches_from(words).and_then(|matches| T::from_arg_matches(&matches)).map_err(|error| {
        match (error.kind(), error.get(ContextKind::InvalidArg)) {
            (ErrorKind::UnknownArgument, Some(option)) => {
                let keyword = option.to_string().trim_start_matches('-').replace('-', "_");
                PyTypeError::new_err(format!("unexpected keyword argument '{keyword}'"))
            }
            _ => Error::new_err(error.to_string().trim_start_matches("error: ").trim_end().to_owned()),
        }
    })
}
