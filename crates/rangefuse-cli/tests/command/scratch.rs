//! A temporary folder to run commands in.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};

use serde_json::Value;
use tempfile::TempDir;

/// For `direct`: all the paper's parts, but quick to train.
pub const SMALL_SETTINGS: &str = r#"
features = { sequence = 2 }
training = { steps = 4, batch = 8, simulated_share = 0.1 }
[network]
ranges = { output_width = 8, encoder = { kind = "xlstm", width = 8, blocks = 1, slstm_at = [], inner_multiple = 8 } }
acceleration = { output_width = 4, encoder = { kind = "xlstm", width = 4, blocks = 1, slstm_at = [0], inner_multiple = 8 } }
heading = { output_width = 4, encoder = { kind = "xlstm", width = 4, blocks = 1, slstm_at = [0], inner_multiple = 8 } }
fusion = { stages = [{ width = 8, blocks = 1 }] }
attention = { width = 8 }
"#;

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With a simulated recording of the hall in `walk`.
    pub fn with_walk(seconds: u32) -> Self {
        let scratch = Self::new();
        scratch.ok(&format!("simulate hall --duration {seconds} -o walk"));
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `arguments` are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rangefuse"));
        command.args(arguments.split_whitespace()).current_dir(&self.0);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &str) -> Output {
        self.command(arguments).output().unwrap()
    }

    /// Runs a command that must succeed, and returns its standard output.
    pub fn ok(&self, arguments: &str) -> String {
        let output = self.run(arguments);
        assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs a command that must fail with all of `words` in its message, print no result and change no file.
    pub fn refuses(&self, arguments: &str, words: &[&str]) {
        let before = self.files();
        let output = self.run(arguments);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(matches!(output.status.code(), Some(1 | 2)), "{arguments}: {}: {message}", output.status);
        assert!(words.iter().all(|word| message.contains(word)), "{arguments}: {words:?} in {message}");
        assert!(output.stdout.is_empty() && self.files() == before, "{arguments} left something behind");
    }

    pub fn metrics(&self, track: &str, truth: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("eval {track} --truth {truth} --json"))).unwrap()
    }

    pub fn mean_error_m(&self, track: &str, truth: &str) -> f64 {
        self.metrics(track, truth)["mee_m"].as_f64().unwrap()
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    /// Copies the recording in `walk`, with each table's rows changed by `edit`, which also gets the file's name.
    pub fn edited_walk(&self, name: &str, edit: impl Fn(&str, &mut Vec<String>)) {
        for entry in self.path("walk").read_dir().unwrap() {
            let file = entry.unwrap().file_name().into_string().unwrap();
            let mut lines = self.text(&format!("walk/{file}")).lines().map(str::to_owned).collect();
            edit(&file, &mut lines);
            self.write(&format!("{name}/{file}"), lines.join("\n") + "\n");
        }
    }

    /// Every file with its contents and every folder, hidden ones too.
    pub fn files(&self) -> Vec<(PathBuf, Option<Vec<u8>>)> {
        fn list(path: &Path, found: &mut Vec<(PathBuf, Option<Vec<u8>>)>) {
            found.push((path.to_owned(), fs::read(path).ok()));
            path.read_dir().into_iter().flatten().for_each(|entry| list(&entry.unwrap().path(), found));
        }
        let mut found = Vec::new();
        list(self.0.path(), &mut found);
        found.sort();
        found
    }
}

/// The number that starts a row; `None` for a header.
pub fn time_of(row: &str) -> Option<f64> {
    row.split([',', ' ']).next()?.parse().ok()
}

/// Replaces one cell of a CSV row.
pub fn set_cell(row: &mut String, column: usize, text: &str) {
    let mut cells: Vec<_> = row.split(',').collect();
    cells[column] = text;
    *row = cells.join(",");
}
