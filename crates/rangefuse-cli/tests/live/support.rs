//! Processes that run beside a test, and the samples to feed them.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use serde_json::Value;

use crate::scratch::Scratch;

/// Only a broken service takes this long, however busy the machine.
const PATIENCE: Duration = Duration::from_secs(90);
pub const CORNERS: [(f64, f64); 4] = [(0.0, 0.0), (8.0, 0.0), (8.0, 6.0), (0.0, 6.0)];
/// For the tests in which the tracker is not the point.
pub const QUICK: &str = "--anchors anchors.csv --method trilateration --height 0";

type Lines = Arc<Mutex<Vec<String>>>;

/// Killed when dropped.
pub struct Running {
    pub child: Child,
    output: Lines,
    notes: Lines,
    readers: Vec<JoinHandle<()>>,
}

impl Running {
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let collect = |pipe: Box<dyn Read + Send>, lines: Lines| {
            thread::spawn(move || {
                BufReader::new(pipe).lines().for_each(|line| lines.lock().unwrap().push(line.unwrap()))
            })
        };
        let (output, notes) = (Lines::default(), Lines::default());
        let readers = vec![
            collect(Box::new(child.stdout.take().unwrap()), output.clone()),
            collect(Box::new(child.stderr.take().unwrap()), notes.clone()),
        ];
        Self { child, output, notes, readers }
    }

    pub fn serve(scratch: &Scratch, arguments: &str) -> Self {
        Self::spawn(scratch.command(&format!("serve {arguments}")).env_remove("RANGEFUSE_TOKEN"))
    }

    pub fn output(&self) -> Vec<String> {
        self.output.lock().unwrap().clone()
    }

    pub fn estimates(&self) -> Vec<Value> {
        self.output().iter().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn notes(&self) -> String {
        self.notes.lock().unwrap().join("\n")
    }

    #[track_caller]
    pub fn wait_until(&self, mut is_so: impl FnMut() -> bool) {
        let start = Instant::now();
        while !is_so() {
            assert!(start.elapsed() < PATIENCE, "waited in vain; standard error has:\n{}", self.notes());
            thread::sleep(Duration::from_millis(20));
        }
    }

    #[track_caller]
    pub fn wait_for_note(&self, words: &str, times: usize) {
        self.wait_until(|| self.notes().matches(words).count() >= times);
    }

    #[track_caller]
    pub fn wait_for_tag(&self, tag: &str) {
        let key = format!("\"tag\":{}", Value::from(tag));
        self.wait_until(|| self.output.lock().unwrap().iter().any(|line| line.contains(&key)));
    }

    /// The port that the note with these words names last.
    pub fn port_after(&self, words: &str) -> u16 {
        self.wait_for_note(words, 1);
        let notes = self.notes();
        let place = notes.split(words).nth(1).unwrap().split(['/', '\n']).next().unwrap();
        place.rsplit(':').next().unwrap().parse().unwrap()
    }

    pub fn feed(&mut self, bytes: impl AsRef<[u8]>) {
        self.child.stdin.as_mut().unwrap().write_all(bytes.as_ref()).unwrap();
    }

    /// Closes standard input, and waits for the end.
    pub fn finish(&mut self) -> ExitStatus {
        let status = self.child.wait().unwrap();
        self.readers.drain(..).for_each(|reader| reader.join().unwrap());
        status
    }

    /// As systemd does. The service must end well.
    pub fn terminate(&mut self) {
        Command::new("sh").args(["-c", &format!("kill {}", self.child.id())]).status().unwrap();
        assert!(self.finish().success(), "{}", self.notes());
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        drop((self.child.kill(), self.child.wait()));
    }
}

/// A folder with `anchors.csv` at the [`CORNERS`].
pub fn room() -> Scratch {
    let scratch = Scratch::new();
    let rows = CORNERS.iter().enumerate().map(|(index, (x, y))| format!("A{index},{x},{y},0\n"));
    scratch.write("anchors.csv", format!("anchor,x,y,z\n{}", rows.collect::<String>()));
    scratch
}

/// Of a tag that goes round the room, at 10 Hz.
pub fn ranges_m(cycle: u32) -> [f64; 4] {
    let (sin, cos) = (0.05 * f64::from(cycle)).sin_cos();
    CORNERS.map(|(x, y)| (4.0 + 2.0 * cos - x).hypot(3.0 + 2.0 * sin - y))
}

pub fn json_lines(tags: &[impl AsRef<str>], cycles: std::ops::Range<u32>) -> String {
    let mut text = String::new();
    for cycle in cycles {
        for tag in tags.iter().map(|tag| Value::from(tag.as_ref())) {
            for (anchor, range_m) in ranges_m(cycle).into_iter().enumerate() {
                let (seconds, tenths) = (cycle / 10, cycle % 10);
                text += &format!(
                    "{{\"t\":{seconds}.{tenths},\"tag\":{tag},\"anchor\":\"A{anchor}\",\"range\":{range_m:.3}}}\n"
                );
            }
        }
    }
    text
}

pub fn numbered_tags(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("tag{number}")).collect()
}

pub fn lines_of(text: &str) -> Vec<String> {
    text.lines().map(str::to_owned).collect()
}

pub fn sorted(mut lines: Vec<String>) -> Vec<String> {
    lines.sort();
    lines
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// The status and the whole response. `headers` are whole lines; a Host header among them replaces the usual one.
pub fn get(port: u16, path: &str, headers: &str) -> (u16, String) {
    let host = if headers.contains("Host:") { String::new() } else { format!("Host: 127.0.0.1:{port}\r\n") };
    let (mut stream, mut response) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
    stream.write_all(format!("GET {path} HTTP/1.1\r\n{host}{headers}Connection: close\r\n\r\n").as_bytes()).unwrap();
    stream.read_to_string(&mut response).unwrap();
    (response[9..12].parse().unwrap(), response)
}

/// Written past the test harness, which would hide it.
pub fn say_skipped(why: &str) {
    let line = format!("skipped {}: {why}\n", thread::current().name().unwrap_or("a test"));
    io::stderr().write_all(line.as_bytes()).unwrap();
}
