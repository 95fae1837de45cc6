//! The results of repeated experiments: their statistics, and their tables as JSON, CSV and LaTeX.

mod measure;
mod statistics;
mod table;
mod text;

pub use measure::{Measure, Trial};
pub use statistics::{PairedTest, Spread};
pub use table::{Row, Size, Split, Table};
