//! What each path answers.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{
        StatusCode, Uri,
        header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE},
    },
    middleware,
    response::{IntoResponse, Response},
    routing::get,
};
use serde_json::{Value, json};

use super::{
    Web,
    guard::{self, Guard},
    metrics, sockets,
};

const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: [(&str, &str, &str); 7] = [
    ("/", "text/html; charset=utf-8", include_str!("../../map/index.html")),
    ("/map.css", "text/css; charset=utf-8", include_str!("../../map/map.css")),
    ("/icon.svg", "image/svg+xml", include_str!("../../map/icon.svg")),
    ("/main.js", SCRIPT, include_str!("../../map/main.js")),
    ("/draw.js", SCRIPT, include_str!("../../map/draw.js")),
    ("/panel.js", SCRIPT, include_str!("../../map/panel.js")),
    ("/view.js", SCRIPT, include_str!("../../map/view.js")),
];

pub(super) fn router(web: Arc<Web>, guard: Guard) -> Router {
    let with_file = |router: Router<_>, (path, media_type, text): (_, &'static str, &'static str)| {
        router.route(path, get(move || async move { ([(CONTENT_TYPE, media_type)], text) }))
    };
    (FILES.into_iter().fold(Router::new(), with_file))
        .route("/floor-plan", get(floor_plan))
        .route("/ws", get(sockets::estimates))
        .route("/ws/map", get(sockets::map))
        .route("/api/tags", get(tags))
        .route("/api/state", get(state))
        .route("/health", get(health))
        .route("/metrics", get(prometheus))
        .with_state(web)
        .layer(middleware::from_fn_with_state(Arc::new(guard), guard::admit))
}

pub(super) fn query_value(uri: &Uri, key: &str) -> Option<String> {
    let mut pairs = url::form_urlencoded::parse(uri.query()?.as_bytes());
    pairs.find(|(name, _)| name == key).map(|(_, value)| value.into_owned())
}

fn json_text(text: impl IntoResponse) -> Response {
    ([(CONTENT_TYPE, "application/json")], text).into_response()
}

async fn floor_plan(State(web): State<Arc<Web>>) -> Response {
    let Some(plan) = &web.floor_plan else { return StatusCode::NOT_FOUND.into_response() };
    // An SVG file may hold scripts.
    let policy = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:";
    ([(CONTENT_TYPE, plan.media_type), (CONTENT_SECURITY_POLICY, policy)], plan.image.clone()).into_response()
}

async fn tags(State(web): State<Arc<Web>>) -> Response {
    json_text(web.board.latest_estimates())
}

async fn state(State(web): State<Arc<Web>>, uri: Uri) -> Response {
    let mut state = web.board.state(query_value(&uri, "tag").as_deref());
    let notices =
        web.status.recent_notices().into_iter().map(|(age, text)| json!({"age": age.as_secs(), "text": text}));
    state["notices"] = notices.collect();
    state["faults"] = faults(&web).into();
    state["floor_plan"] = json!(web.floor_plan.as_ref().map(|plan| plan.bounds_m));
    json_text(state.to_string())
}

async fn health(State(web): State<Arc<Web>>) -> Response {
    let faults = faults(&web);
    let (code, status) =
        if faults.is_empty() { (StatusCode::OK, "ok") } else { (StatusCode::SERVICE_UNAVAILABLE, "degraded") };
    (code, json_text(json!({"status": status, "faults": faults}).to_string())).into_response()
}

fn faults(web: &Web) -> Vec<Value> {
    web.status.parts().iter().filter_map(|part| Some(json!({"part": part.name, "cause": part.fault()?}))).collect()
}

async fn prometheus(State(web): State<Arc<Web>>) -> Response {
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], metrics::text(&web.status)).into_response()
}
