//! Keeps out other users of the machine, and other sites in the same browser.
//!
//! The token travels only in a header that the page's own script sets. A cookie would go along with any
//! site's request, and to every other port of the machine.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use framesift_proto::Token;

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' blob:; \
         media-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub async fn shut_out_other_sites(request: Request, next: Next) -> Response {
    let mut reply = if is_from_own_page(request.headers()) {
        next.run(request).await
    } else {
        (StatusCode::FORBIDDEN, "Only framesift's own page may ask this, by a loopback address.")
            .into_response()
    };
    for (name, value) in HEADERS {
        reply.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    reply
}

pub async fn demand_token(State(digest): State<String>, request: Request, next: Next) -> Response {
    let bearer =
        request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    if bearer.and_then(|token| token.parse::<Token>().ok()).is_some_and(|token| token.digest() == digest) {
        next.run(request).await
    } else {
        (StatusCode::UNAUTHORIZED, "Open the whole address that `framesift ui` printed.").into_response()
    }
}

fn is_from_own_page(headers: &HeaderMap) -> bool {
    let stated = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    // Any other name may be one that its owner has pointed here. The port differs behind a tunnel.
    let host = stated(HOST).filter(|host| is_loopback(host));
    host.is_some() && stated(ORIGIN).is_none_or(|origin| origin.strip_prefix("http://") == host)
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}
