//! The floor: a bare rmcp server whose one tool reads 20 rows from SQLite.

use std::sync::{Arc, Mutex};

use rmcp::model::{CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use rusqlite::Connection;
use serde_json::{Value, json};

pub const SUBCOMMAND: &str = "floor";

struct Floor(Mutex<Connection>);

impl ServerHandler for Floor {
    async fn call_tool(
        &self,
        _: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let db = self.0.lock().unwrap();
        let mut query = db.prepare_cached("SELECT id, title, status FROM runs ORDER BY id DESC LIMIT 20").unwrap();
        let rows = query.query_map([], |row| {
            let (id, title, status): (i64, String, String) = row.try_into()?;
            Ok(json!({"id": id, "title": title, "status": status}))
        });
        let rows: Value = rows.unwrap().map(Result::unwrap).collect();
        Ok(CallToolResponse::Complete(CallToolResult::success(vec![ContentBlock::text(rows.to_string())])))
    }
}

/// Prints its port, and serves until its standard input closes.
#[tokio::main]
pub async fn serve(database: &str) {
    let db = Connection::open(database).unwrap();
    db.execute_batch(
        "PRAGMA journal_mode = WAL;
         CREATE TABLE runs (id INTEGER PRIMARY KEY, title TEXT, status TEXT);
         WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30)
         INSERT INTO runs SELECT i, 'Chore ' || i, 'done' FROM n",
    )
    .unwrap();
    let floor = Arc::new(Floor(db.into()));
    let config = StreamableHttpServerConfig::default().with_legacy_session_mode(false).with_json_response(true);
    let service = StreamableHttpService::new(move || Ok(floor.clone()), Arc::<NeverSessionManager>::default(), config);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    println!("{}", listener.local_addr().unwrap().port());
    tokio::spawn(axum::serve(listener, axum::Router::new().route_service("/mcp", service)).into_future());
    tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await.unwrap();
}
