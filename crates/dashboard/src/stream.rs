//! Pushes hints that something changed. A listener reads the views again, so a lost hint costs nothing.

use std::time::Duration;

use agentloop_protocol::Change;
use agentloop_runner::Runner;
use axum::extract::State;
use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use futures_util::{Stream, StreamExt, stream};
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::{RecvError, TryRecvError};

/// The rest after a batch, in which a burst piles up into the next one.
const REST: Duration = Duration::from_millis(20);

pub async fn changes(State(runner): State<Runner>) -> impl IntoResponse {
    Sse::new(batches(runner.subscribe()).flat_map(stream::iter).map(|change| Event::default().json_data(change)))
}

/// A change that names no run means that anything may have changed: it comes first, and after a listener lagged.
fn batches(receiver: Receiver<Change>) -> impl Stream<Item = Vec<Change>> {
    let later = stream::unfold(receiver, |mut receiver| async move {
        tokio::time::sleep(REST).await;
        let mut batch = match receiver.recv().await {
            Ok(change) => vec![change],
            Err(RecvError::Lagged(_)) => vec![Change::default()],
            Err(RecvError::Closed) => return None,
        };
        for _ in 0..receiver.len() {
            let change = match receiver.try_recv() {
                Ok(change) => change,
                Err(TryRecvError::Lagged(_)) => Change::default(),
                Err(_) => break,
            };
            if !batch.contains(&change) {
                batch.push(change);
            }
        }
        Some((batch, receiver))
    });
    stream::iter([vec![Change::default()]]).chain(later)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(run: &str) -> Change {
        Change { run: Some(run.into()), transcript: false }
    }

    async fn heard(capacity: usize, runs: &[&str]) -> Vec<Vec<Change>> {
        let (sender, receiver) = tokio::sync::broadcast::channel(capacity);
        for run in runs {
            sender.send(of(run)).unwrap();
        }
        drop(sender);
        batches(receiver).collect().await
    }

    #[tokio::test]
    async fn a_burst_names_each_run_once() {
        assert_eq!(heard(8, &["a", "b", "a", "a"]).await, [vec![Change::default()], vec![of("a"), of("b")]]);
    }

    #[tokio::test]
    async fn a_listener_that_lagged_is_told_to_read_everything() {
        assert_eq!(heard(2, &["a", "b", "c"]).await[1], [Change::default(), of("b"), of("c")]);
    }
}
