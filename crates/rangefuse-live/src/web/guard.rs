//! Who may see the positions: checks of the Host header, the Origin header and the token.

use std::{net::IpAddr, sync::Arc};

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use subtle::ConstantTimeEq;

use super::routes::query_value;
use crate::WebOptions;

const MIN_TOKEN_CHARS: usize = 16;
const COOKIE: &str = "rangefuse_token=";
/// Nothing is loaded from outside, no text can become a script, and no other site can frame or embed a response.
const HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

pub(super) struct Guard {
    token: Option<String>,
    hosts: Vec<String>,
    origins: Vec<String>,
}

impl Guard {
    pub fn new(options: &WebOptions, own_host: &str, is_loopback: bool) -> Result<Self, String> {
        let is_plain =
            |token: &str| token.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.~+/=".contains(&byte));
        match &options.token {
            // A name is allowed for a proxy, which brings in others just as an open port does.
            None if !is_loopback || !options.hosts.is_empty() => Err(
                "other machines could see the positions, so a token is required: set RANGEFUSE_TOKEN or --token-file"
                    .into(),
            ),
            Some(token) if token.len() < MIN_TOKEN_CHARS || !is_plain(token) => Err(format!(
                "the token needs {MIN_TOKEN_CHARS} or more letters or digits, as from `openssl rand -hex 16`"
            )),
            token => Ok(Self {
                token: token.clone(),
                hosts: options
                    .hosts
                    .iter()
                    .map(String::as_str)
                    .chain(["localhost", own_host])
                    .map(str::to_owned)
                    .collect(),
                origins: options.origins.iter().map(|origin| origin.trim_end_matches('/').to_owned()).collect(),
            }),
        }
    }

    /// A page elsewhere can point a name of its own at this machine, but it cannot be served from our IP address.
    fn knows_host(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let name = authority.host().trim_matches(['[', ']']);
        name.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback() || self.token.is_some())
            || self.hosts.iter().any(|known| known.eq_ignore_ascii_case(name))
    }

    fn knows_origin(&self, origin: &str, host: &str) -> bool {
        origin.split_once("://").is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(host))
            || self.origins.iter().any(|known| known.eq_ignore_ascii_case(origin))
    }

    /// The response to a request that goes no further.
    fn answer(&self, request: &Request) -> Option<Response> {
        let headers = request.headers();
        let host = text_of(headers, header::HOST).next().unwrap_or_default();
        if !self.knows_host(host) {
            return Some(
                (StatusCode::FORBIDDEN, "This host name is not known: add it with --allow-host.\n").into_response(),
            );
        }
        if text_of(headers, header::ORIGIN).any(|origin| !self.knows_origin(origin, host)) {
            return Some(
                (StatusCode::FORBIDDEN, "This origin is not known: add it with --allow-origin.\n").into_response(),
            );
        }
        let token = self.token.as_ref()?;
        let is_token = |given: &str| bool::from(given.as_bytes().ct_eq(token.as_bytes()));
        // A token has no spaces, so one was a plus sign.
        if query_value(request.uri(), "token").is_some_and(|given| is_token(&given.replace(' ', "+"))) {
            // The cookie lets the page load the rest, and takes the token out of the address bar.
            let cookie = format!("{COOKIE}{token}; HttpOnly; SameSite=Lax; Path=/");
            let redirect = ([(header::SET_COOKIE, cookie)], Redirect::to("./"));
            return (request.uri().path() == "/").then(|| redirect.into_response());
        }
        let bearers = text_of(headers, header::AUTHORIZATION).filter_map(|value| value.strip_prefix("Bearer "));
        let cookies = text_of(headers, header::COOKIE).flat_map(|line| line.split("; "));
        let mut given = bearers.chain(cookies.filter_map(|cookie| cookie.strip_prefix(COOKIE)));
        let advice = "The token is missing or wrong: open /?token=TOKEN, or send `Authorization: Bearer TOKEN`.\n";
        (!given.any(is_token))
            .then(|| (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], advice).into_response())
    }
}

/// A value that is not text counts as empty, which matches nothing.
fn text_of(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    headers.get_all(name).into_iter().map(|value| value.to_str().unwrap_or_default())
}

pub(super) async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.answer(&request) {
        Some(response) => response,
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
