//! HTTP on a loopback port, with a bound on connections that stalled clients cannot use to lock others out.
//!
//! A full port never refuses a newcomer. It drops the oldest connection that is waiting for its client, and one
//! whose request is being served only if there is no other. Requests without a token are answered at once, so
//! they never stay among the latter.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io::ErrorKind;
use std::net::Ipv4Addr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use agentloop_protocol::{Error, Result};
use axum::Router;
use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use hyper::header::CONTENT_TYPE;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};

const CONNECTIONS: usize = 256;
/// For a request's headers, and so also for an idle connection.
const PATIENCE: Duration = Duration::from_secs(30);
/// Bounds a request's headers too.
const BUFFER_BYTES: usize = 64 << 10;

/// `key` is the port's name in the config.
pub async fn bind(port: u16, key: &str) -> Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|error| {
        let cause = match error.kind() {
            ErrorKind::AddrInUse => format!("Port {port} is in use by another program."),
            _ => format!("Port {port} cannot be opened: {error}."),
        };
        Error::unavailable(cause, format!("Set `{key}` in config.json to another port, or to 0 for any free one."))
    })
}

/// Whether the next move on a connection is the server's.
type Serving = Arc<AtomicBool>;

/// Serves until dropped, which closes every connection.
pub async fn serve(listener: TcpListener, router: Router) {
    let mut tasks = JoinSet::new();
    let mut open = BTreeMap::<u64, (Serving, AbortHandle)>::new();
    let mut count = 0;
    loop {
        tokio::select! {
            biased;
            Some(ended) = tasks.join_next() => match ended {
                Ok(number) => drop(open.remove(&number)),
                Err(_) => open.retain(|_, (_, task)| !task.is_finished()),
            },
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => {
                    if open.len() >= CONNECTIONS {
                        evict(&mut open);
                    }
                    count += 1;
                    let serving = Serving::default();
                    let served = connection(stream, router.clone(), serving.clone());
                    let task = tasks.spawn(async move {
                        served.await;
                        count
                    });
                    open.insert(count, (serving, task));
                }
                Err(error) if matches!(error.kind(), ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset) => {}
                // Out of descriptors or memory: trying again at once would spin.
                Err(error) => {
                    tracing::warn!("could not accept a connection: {error}");
                    evict(&mut open);
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            },
        }
    }
}

fn evict(open: &mut BTreeMap<u64, (Serving, AbortHandle)>) {
    let victim = open.iter().min_by_key(|(_, (serving, _))| serving.load(Relaxed)).map(|(number, _)| *number);
    if let Some((_, task)) = victim.and_then(|number| open.remove(&number)) {
        task.abort();
    }
}

async fn connection(stream: TcpStream, router: Router, serving: Serving) {
    // This fails only on a connection that is already gone, which the first read reports.
    let _ = stream.set_nodelay(true);
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |request: hyper::Request<Incoming>| {
        serving.store(true, Relaxed);
        let answer = router.call(request.map(|body| Upload { body, serving: serving.clone() }));
        let serving = serving.clone();
        async move {
            let response = answer.await?;
            let streams = response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == "text/event-stream");
            serving.store(streams, Relaxed);
            Ok::<_, Infallible>(response)
        }
    });
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(BUFFER_BYTES);
    // A client that hangs up or talks nonsense is its own affair.
    let _ = http.serve_connection(TokioIo::new(stream), service).await;
}

/// A request's body, which notes when the server is left waiting for more of it.
struct Upload {
    body: Incoming,
    serving: Serving,
}

impl Body for Upload {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let frame = Pin::new(&mut self.body).poll_frame(cx);
        self.serving.store(frame.is_ready(), Relaxed);
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

#[cfg(test)]
mod tests {
    use axum::routing::post;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::sync::Notify;

    use super::*;

    async fn send(port: u16, request: &str) -> TcpStream {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        stream
    }

    async fn answer(mut stream: TcpStream) -> String {
        let mut text = String::new();
        // A dropped connection may be reset, which reads as no answer.
        let _ = stream.read_to_string(&mut text).await;
        text
    }

    #[tokio::test]
    async fn stalled_clients_displace_each_other_and_nobody_else() {
        agentloop_host::machine::raise_file_limit();
        let (arrived, release) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
        let signals = (arrived.clone(), release.clone());
        let wait = async move || {
            signals.0.notify_one();
            signals.1.notified().await;
            "waited"
        };
        let router = Router::new().route("/wait", post(wait)).route("/echo", post(async |body: String| body));
        let listener = bind(0, "port").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        tokio::spawn(serve(listener, router));

        let waiting = send(port, "POST /wait HTTP/1.1\r\nConnection: close\r\n\r\n").await;
        arrived.notified().await;
        let stalls = ["", "POST /echo HT", "POST /echo HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf"];
        let mut stalled = Vec::new();
        for stall in stalls.iter().cycle().take(CONNECTIONS + 30) {
            stalled.push(send(port, stall).await);
        }
        let late = send(port, "POST /echo HTTP/1.1\r\nConnection: close\r\nContent-Length: 4\r\n\r\nlate").await;
        assert!(answer(late).await.ends_with("late"));
        for stream in stalled.drain(..stalls.len()) {
            assert_eq!(answer(stream).await, "");
        }
        release.notify_one();
        assert!(answer(waiting).await.ends_with("waited"));
    }
}
