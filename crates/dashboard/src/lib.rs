//! The local HTTP API and the web page.
//!
//! The page, the chat widget and the replay are built from `web/src` into `web/dist`, one file each.

mod api;
mod guard;
mod replay;
mod reply;
mod stream;
#[cfg(test)]
mod typescript;

use agentloop_runner::Runner;
use axum::response::{Html, IntoResponse};
use axum::routing::{any, get};
use axum::{Router, middleware};

/// The live card of a run, as a self-contained MCP Apps resource.
pub const WIDGET: &str = include_str!("../web/dist/widget.html");
const PAGE: &str = include_str!("../web/dist/page.html");

/// Everything on the dashboard's port. `extra` holds more `/api` routes, which get the same guard and body limit.
///
/// `/api/stream` never ends by itself, so a server must not wait for its connections when it stops.
pub fn router(runner: Runner, extra: Router) -> Router {
    let api = api::routes(runner.clone())
        .merge(extra)
        .route("/api/{*rest}", any(reply::no_route))
        .layer(middleware::from_fn(guard::body_limit))
        .layer(middleware::from_fn_with_state(runner, guard::token));
    Router::new()
        .route("/", get(page))
        .route("/{*view}", get(page))
        .merge(api)
        .layer(middleware::from_fn(guard::same_machine))
        .layer(middleware::map_response(reply::finish))
}

/// The page holds no data and picks its view from the URL, so it needs no token.
async fn page() -> impl IntoResponse {
    Html(PAGE)
}
