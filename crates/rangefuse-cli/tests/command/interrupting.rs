//! Ctrl-C and SIGTERM.

use std::{
    process::{Command, Output},
    thread::sleep,
    time::Duration,
};

use crate::scratch::Scratch;

/// Starts a command, waits until it has staged its output, and signals it.
fn interrupt(scratch: &Scratch, arguments: &str, signal: &str) -> Output {
    let entries = || scratch.path("").read_dir().unwrap().count();
    let before = entries();
    let mut child = scratch.command(arguments).spawn().unwrap();
    while entries() == before {
        assert_eq!(child.try_wait().unwrap(), None, "{arguments} ended by itself");
        sleep(Duration::from_millis(5));
    }
    assert!(Command::new("sh").arg("-c").arg(format!("kill -{signal} {}", child.id())).status().unwrap().success());
    child.wait_with_output().unwrap()
}

#[test]
fn interrupted_training_keeps_a_model_that_tracks() {
    let scratch = Scratch::with_walk(60);
    scratch.ok("simulate hall --duration 3 -o short");
    scratch.ok("simulate hall --duration 40 --seed 1 -o second");
    for (signal, method) in [("INT", "direct"), ("TERM", "direct"), ("INT", "hybrid")] {
        let output =
            interrupt(&scratch, &format!("train walk second --method {method} --steps 1000000 -o {signal}"), signal);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(130) && said.contains("best model so far"), "{said}");
        assert!(scratch.ok(&format!("track short --model {signal}")).lines().count() > 10);
        std::fs::remove_file(scratch.path(signal)).unwrap();
    }
}

#[test]
fn an_interrupted_study_keeps_no_half_trained_run() {
    let scratch = Scratch::with_walk(20);
    let output = interrupt(&scratch, "study walk --only head --steps 1000000 -o study", "INT");
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(130) && said.contains("resumes"), "{said}");
    assert!(scratch.path("study/runs").read_dir().unwrap().next().is_none() && output.stdout.is_empty());
}

#[test]
fn other_interrupted_commands_leave_nothing_behind() {
    let scratch = Scratch::new();
    for arguments in ["simulate hall --duration 2000000 -o long", "demo --steps 1000000"] {
        assert_eq!(interrupt(&scratch, arguments, "TERM").status.code(), Some(130));
        assert_eq!(scratch.files().len(), 1, "{arguments}");
    }
}
