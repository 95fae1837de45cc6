//! The HTTP endpoints and the WebSocket, and who may use them.

use serde_json::Value;
use tungstenite::client::IntoClientRequest;

use crate::support::*;

const MAP_NOTE: &str = "the map is at http://";
const TOKEN: &str = "0123456789abcdef+/=";

fn json_at(port: u16, path: &str) -> Value {
    serde_json::from_str(get(port, path, "").1.split_once("\r\n\r\n").unwrap().1).unwrap()
}

#[test]
fn a_websocket_gets_every_estimate_and_the_endpoints_agree() {
    let scratch = room();
    let mut service = Running::serve(&scratch, &format!("{QUICK} -i - -o - -o ws://:0"));
    let port = service.port_after(MAP_NOTE);
    let (mut socket, _) = tungstenite::connect(format!("ws://127.0.0.1:{port}/ws?tag=b%26")).unwrap();
    service.feed(json_lines(&["a", "b&"], 0..50));
    service.wait_until(|| json_at(port, "/api/tags")[1]["t"].as_f64() >= Some(4.5));
    let state = json_at(port, "/api/state?tag=a");
    assert_eq!((&state["anchors"][2]["y"], &state["links"]["A1"]["rate"]), (&6.0.into(), &10.0.into()));
    assert_eq!(get(port, "/health", "").0, 200);
    let metrics = get(port, "/metrics", "").1;
    assert!(metrics.contains("rangefuse_passed_total{part=\"input -\"} 400\n"), "{metrics}");

    assert!(service.finish().success());
    let messages = std::iter::from_fn(|| socket.read().ok().filter(|message| message.is_text()));
    let expected: Vec<_> = service.output().into_iter().filter(|line| line.contains("b&")).collect();
    assert_eq!(messages.map(|message| message.to_string()).collect::<Vec<_>>(), expected);
}

#[test]
fn other_sites_are_kept_out() {
    let scratch = room();
    let service = Running::serve(&scratch, &format!("{QUICK} -i - -o http://:0 --allow-origin https://dash.example"));
    let port = service.port_after(MAP_NOTE);
    for (host, status) in [("localhost", 200), ("[::1]:80", 200), ("rebound.example", 403), ("localhost.example", 403)]
    {
        assert_eq!(get(port, "/api/tags", &format!("Host: {host}\r\n")).0, status, "{host}");
    }
    let own = format!("http://127.0.0.1:{port}");
    let origins = [(&own[..], true), ("https://dash.example", true), ("http://127.0.0.1:1", false), ("null", false)];
    for (origin, is_admitted) in origins {
        let mut request = format!("ws://127.0.0.1:{port}/ws").into_client_request().unwrap();
        request.headers_mut().insert("origin", origin.parse().unwrap());
        assert_eq!(tungstenite::connect(request).is_ok(), is_admitted, "{origin}");
    }
}

#[test]
fn a_token_guards_every_path() {
    let scratch = room();
    scratch.write("token", "short\n");
    let arguments = format!("{QUICK} -i - -o http://:0 --token-file token");
    scratch.refuses(&format!("serve {arguments}"), &["16 or more"]);
    scratch.write("token", format!("{TOKEN}\n"));
    let service = Running::serve(&scratch, &arguments);
    let port = service.port_after(MAP_NOTE);
    for path in ["/", "/main.js", "/api/tags", "/api/state", "/metrics", "/health", "/ws", "/ws/map", "/floor-plan"] {
        for headers in ["", "Authorization: Bearer 0123456789abcdef\r\n", "Cookie: rangefuse_token=\r\n"] {
            assert_eq!(get(port, &format!("{path}?token=0"), headers).0, 401, "{path} {headers}");
        }
    }
    assert_eq!(get(port, "/metrics", &format!("Authorization: Bearer {TOKEN}\r\n")).0, 200);
    assert!(tungstenite::connect(format!("ws://127.0.0.1:{port}/ws?token={TOKEN}")).is_ok());
    let (status, response) = get(port, &format!("/?token={TOKEN}"), "");
    let cookie = response.split_once("set-cookie: ").unwrap().1.split(';').next().unwrap();
    assert_eq!((status, get(port, "/", &format!("Cookie: a=b; {cookie}\r\n")).0), (303, 200));
    assert!(!service.notes().contains(TOKEN));
}

#[test]
fn a_stalled_client_is_dropped_and_stalls_nothing() {
    let scratch = room();
    let mut service = Running::serve(&scratch, &format!("{QUICK} -i - -o - -o http://:0"));
    let port = service.port_after(MAP_NOTE);
    let _stalled = tungstenite::connect(format!("ws://127.0.0.1:{port}/ws")).unwrap();
    // Long ids fill the system's socket buffers with few estimates.
    let tags: Vec<_> = numbered_tags(100).into_iter().map(|tag| tag + &"\u{1}".repeat(240)).collect();
    service.feed(json_lines(&tags, 0..80));
    service.wait_for_note("a client took nothing for 5 s", 1);
    service.wait_for_note("dropped estimates that a client was too slow for", 1);
    assert!(service.finish().success());
    assert!(service.output().len() >= 8000);
}

#[test]
fn clients_beyond_the_limit_are_refused() {
    let scratch = room();
    let service = Running::serve(&scratch, &format!("{QUICK} -i - -o http://:0"));
    let url = format!("ws://127.0.0.1:{}/ws", service.port_after(MAP_NOTE));
    let mut clients: Vec<_> = (0..70).filter_map(|_| tungstenite::connect(&url).ok()).collect();
    assert_eq!(clients.len(), 64);
    clients.pop();
    service.wait_until(|| tungstenite::connect(&url).is_ok());
}

#[test]
fn the_map_is_told_of_a_fault_in_the_set_up() {
    let scratch = room();
    let mut service = Running::serve(&scratch, &format!("{QUICK} -i - -o http://:0"));
    let (port, mut cycle) = (service.port_after(MAP_NOTE), 0);
    // Enough samples end a round of checks early.
    for _ in 0..900 {
        let lines = json_lines(&["a"], cycle..cycle + 500);
        service
            .feed(lines.lines().filter(|line| !line.contains("A2")).flat_map(|line| [line, "\n"]).collect::<String>());
        cycle += 500;
        if let Some(finding) = json_at(port, "/api/state")["findings"].as_array().unwrap().first() {
            return assert_eq!((&finding["code"], &finding["anchors"][0]), (&"anchor_silent".into(), &"A2".into()));
        }
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    panic!("no finding came: {}", service.notes());
}

#[test]
fn the_live_demo_shows_tags_on_a_floor_plan() {
    let scratch = room();
    let mut demo = Running::spawn(&mut scratch.command("demo --live --port 0"));
    let port = demo.port_after(MAP_NOTE);
    demo.wait_until(|| json_at(port, "/api/tags").as_array().unwrap().len() == 4);
    assert!(get(port, "/floor-plan", "").1.ends_with("</svg>"));
    demo.terminate();
}
