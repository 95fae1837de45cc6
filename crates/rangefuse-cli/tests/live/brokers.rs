//! MQTT and NATS, with the real servers. Each test skips where its server is not installed.

use std::{
    collections::BTreeSet,
    fs,
    net::TcpStream,
    os::unix::fs::PermissionsExt,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use crate::{scratch::Scratch, support::*};

/// Debian puts servers outside a user's path.
fn program(name: &str) -> Command {
    let mut command = Command::new(name);
    command.env("PATH", std::env::var("PATH").unwrap_or_default() + ":/usr/sbin");
    command
}

fn lacks(names: &[&str]) -> bool {
    let missing = names.iter().find(|name| program(name).arg("-h").output().is_err());
    missing.inspect(|name| say_skipped(&format!("`{name}` is not installed"))).is_some()
}

fn start(scratch: &Scratch, command_line: &str, port: u16) -> Running {
    let mut words = command_line.split(' ');
    let server = Running::spawn(program(words.next().unwrap()).args(words).current_dir(scratch.path("")));
    server.wait_until(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
    server
}

fn mosquitto(scratch: &Scratch, port: u16, settings: &str) -> Running {
    // As root, mosquitto becomes a user of its own.
    for entry in scratch.files() {
        fs::set_permissions(entry.0, fs::Permissions::from_mode(0o755)).unwrap();
    }
    scratch.write("mosquitto.conf", format!("listener {port} 127.0.0.1\nlog_type all\n{settings}"));
    start(scratch, "mosquitto -c mosquitto.conf", port)
}

fn nats(scratch: &Scratch, port: u16, settings: &str) -> Running {
    start(scratch, format!("nats-server -js -sd store -a 127.0.0.1 -p {port} {settings}").trim(), port)
}

/// `ca.pem`, and `server.pem` with `server.key` for 127.0.0.1, which also serve as a client's.
fn make_certificates(scratch: &Scratch) {
    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    let leaf = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -CA ca.pem -CAkey ca.key";
    for rest in [
        "-subj /CN=ca -keyout ca.key -out ca.pem".into(),
        format!("-subj /CN=s {leaf} -keyout server.key -out server.pem"),
    ] {
        let made = program("openssl").args(format!("{new} {rest}").split(' ')).current_dir(scratch.path("")).output();
        assert!(made.unwrap().status.success());
    }
}

#[test]
fn mqtt_goes_on_after_the_broker_restarts_and_ids_stay_one_level() {
    if lacks(&["mosquitto", "mosquitto_sub"]) {
        return;
    }
    let (scratch, port) = (room(), free_port());
    let url = format!("mqtt://127.0.0.1:{port}");
    let mut broker = mosquitto(&scratch, port, "allow_anonymous true");
    let mut service =
        Running::serve(&scratch, &format!("{QUICK} -i {url} -o {url} -o {url}/omlox?format=omlox -i - -o -"));
    for (round, tag, level) in [(1, "a/+/#", "a%2F%2B%2F%23"), (2, "$SYS", "%24SYS")] {
        service.wait_for_note(": connected", 3 * round);
        let arguments = format!("-h 127.0.0.1 -p {port} -v -i reader -t rangefuse/positions/+ -t omlox");
        let reader = Running::spawn(program("mosquitto_sub").args(arguments.split(' ')));
        broker.wait_for_note("Sending SUBACK to reader", 1);
        scratch.write("samples.jsonl", json_lines(&[tag], 0..10));
        scratch.ok(&format!("replay samples.jsonl --to {url} --speed max"));
        for start in
            [format!("rangefuse/positions/{level} {{\"t\":0.5,\"tag\":\"{tag}\""), "omlox {\"position\":".into()]
        {
            service.wait_until(|| reader.output().iter().any(|line| line.starts_with(&start)));
        }

        drop(broker);
        service.feed(json_lines(&[format!("during outage {round}")], 0..10));
        service.wait_for_tag(&format!("during outage {round}"));
        service.wait_for_note("trying again", 3 * round);
        service.wait_for_note("dropped estimates that could not be sent", 1);
        broker = mosquitto(&scratch, port, "allow_anonymous true");
    }
    service.terminate();
}

#[test]
fn mqtt_takes_tls_and_a_password_and_logs_no_secret() {
    if lacks(&["mosquitto", "mosquitto_passwd", "openssl"]) {
        return;
    }
    let (scratch, port) = (room(), free_port());
    make_certificates(&scratch);
    program("mosquitto_passwd")
        .args(["-c", "-b", "users", "ann", "hunter/2"])
        .current_dir(scratch.path(""))
        .output()
        .unwrap();
    let settings =
        "password_file users\ncafile ca.pem\ncertfile server.pem\nkeyfile server.key\nrequire_certificate true";
    let broker = mosquitto(&scratch, port, settings);
    scratch.write("password", "hunter/2\n");
    let tls = "--tls-ca ca.pem --tls-cert server.pem --tls-key server.key";
    for (login, rest, failure) in [
        ("ann:hunter%2F2", format!(" {tls}"), None),
        ("ann", format!("?password-file=password {tls}"), None),
        ("ann:hunter3", format!(" {tls}"), Some("NotAuthorized")),
        ("ann:hunter%2F2", String::new(), Some("UnknownIssuer")),
    ] {
        let mut service = Running::serve(&scratch, &format!("{QUICK} -i - -o mqtts://{login}@127.0.0.1:{port}{rest}"));
        service.feed(json_lines(&["a"], 0..10));
        let (status, notes) = (service.finish(), service.notes());
        assert!(status.success() == failure.is_none() && notes.contains(failure.unwrap_or("connected")), "{notes}");
        assert!(!notes.contains("hunter"), "{notes}");
    }
    broker.wait_for_note("Received PUBLISH", 20);
}

fn tags_since(workers: &[&Running], time_s: f64) -> BTreeSet<String> {
    let estimates = workers.iter().flat_map(|worker| worker.estimates());
    let recent = estimates.filter(|estimate| estimate["t"].as_f64() >= Some(time_s));
    recent.map(|estimate| estimate["tag"].to_string()).collect()
}

#[test]
fn workers_share_tags_and_outlast_a_killed_worker_and_a_server_restart() {
    if lacks(&["nats-server"]) {
        return;
    }
    let (scratch, port, tags) = (room(), free_port(), numbered_tags(12));
    let server = nats(&scratch, port, "");
    let cluster = format!("--cluster nats://127.0.0.1:{port}");
    let [survivor, doomed] = [(); 2].map(|()| Running::serve(&scratch, &format!("{QUICK} {cluster} -o -")));
    let mut gateway = Running::serve(&scratch, &format!("{cluster} -i -"));
    let mut cycle = 0;
    let mut wait_for_all_tags = |workers: &[&Running]| {
        let since_s = f64::from(cycle) / 10.0;
        workers[0].wait_until(|| {
            gateway.feed(json_lines(&tags, cycle..cycle + 2));
            cycle += 2;
            thread::sleep(Duration::from_millis(180));
            tags_since(workers, since_s).len() == tags.len()
        });
    };
    for worker in [&survivor, &doomed] {
        worker.wait_until(|| worker.notes().ends_with("holding 16 of 32 partitions"));
    }
    wait_for_all_tags(&[&survivor, &doomed]);
    let shares = [&survivor, &doomed].map(|worker| tags_since(&[worker], 0.0));
    assert!(shares[0].is_disjoint(&shares[1]) && shares.iter().all(|share| !share.is_empty()), "{shares:?}");

    drop(doomed);
    let killed_at = Instant::now();
    wait_for_all_tags(&[&survivor]);
    eprintln!("every tag was tracked again after {:.1?}", killed_at.elapsed());

    drop(server);
    survivor.wait_for_note("trying again", 1);
    let _server = nats(&scratch, port, "");
    wait_for_all_tags(&[&survivor]);
}

#[test]
fn nats_takes_tls_and_a_password() {
    if lacks(&["nats-server", "openssl"]) {
        return;
    }
    let (scratch, port) = (room(), free_port());
    make_certificates(&scratch);
    let _server = nats(&scratch, port, "--tls --tlscert server.pem --tlskey server.key --user ann --pass hunter2");
    let url = |password| format!("nats+tls://ann:{password}@127.0.0.1:{port}/hall --tls-ca ca.pem");
    let worker = Running::serve(&scratch, &format!("{QUICK} -o - --cluster {}", url("hunter2")));
    worker.wait_for_note("holding 32", 1);
    scratch.write("samples.jsonl", json_lines(&["a"], 0..10));
    scratch.ok(&format!("replay samples.jsonl --speed max --to {}", url("hunter2")));
    worker.wait_for_tag("a");
    let refused = scratch.run(&format!("replay samples.jsonl --to {}", url("hunter3")));
    let notes = String::from_utf8_lossy(&refused.stderr).into_owned() + &worker.notes();
    assert!(!refused.status.success() && notes.contains("authorization") && !notes.contains("hunter"), "{notes}");
}
