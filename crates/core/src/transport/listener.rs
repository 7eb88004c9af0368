//! GET of Streamable HTTP: listening to a session, or resuming one of its streams.

use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, StreamExt};
use http::{Response, StatusCode};

use super::resumable::RETRY;
use super::{Accept, Exchange, empty_response, sessions};
use crate::refusal::Refusal;
use crate::session::Session;
use crate::session::journal::{self, Position, Resumed};
use crate::store::StoreError;
use crate::{Body, random, sse};

/// Where streams are billed, a listener gets what waits and comes back after this long. That takes
/// a few reads of the store, so it holds an invocation for well under 5% of the time.
const POLL_EVERY: Duration = Duration::from_secs(10);
/// Starts the id of a listener's event. The change's number follows, then a mark of the connection.
const CHANGE: &str = "change-";

pub(super) async fn serve(exchange: Exchange) -> Result<Response<Body>, Refusal> {
    let session = sessions::find(&exchange).await?;
    Accept::require_stream(&exchange.head.headers)?;
    let Some(last) = exchange.header("last-event-id").filter(|id| !id.is_empty()) else {
        return listen(exchange, session, None).await;
    };
    if let Some(number) = last.strip_prefix(CHANGE).and_then(|rest| rest.split('-').next()?.parse().ok()) {
        return listen(exchange, session, Some(number)).await;
    }
    match journal::resume(session, Position::parse(last).ok_or(Refusal::EventsLost)?).await? {
        Resumed::Events(events) => {
            let events = events.map(|(id, message)| sse::message(id.as_deref(), &message));
            Ok(exchange.hold_open(stream::iter([sse::HEARTBEAT]).chain(events).boxed()))
        }
        // This is how SSE tells a client to stop reconnecting.
        Resumed::Finished => Ok(empty_response(StatusCode::NO_CONTENT)),
        Resumed::Lost => Err(Refusal::EventsLost),
    }
}

async fn listen(
    exchange: Exchange,
    mut session: Session,
    resume_after: Option<u64>,
) -> Result<Response<Body>, Refusal> {
    let gateway = exchange.visit.gateway.clone();
    let retry = if gateway.holds_streams { RETRY } else { POLL_EVERY };
    let with_data = session.state.revision.takes_empty_events();
    let connection = hex::encode(random::bytes::<4>().map_err(StoreError::from)?);
    let encode = move |(number, notification): (Option<u64>, Option<_>)| {
        let id = number.map(|number| format!("{CHANGE}{number}-{connection}"));
        match notification {
            Some(notification) => sse::message(id.as_deref(), &notification),
            None => sse::bookmark(&id.unwrap_or_default(), retry, with_data),
        }
    };
    if gateway.holds_streams && gateway.offer.can_change() {
        session.enlist().await?;
    }
    let start = (Some(resume_after.unwrap_or(session.state.changes_seen)), None);
    let waiting = [start].into_iter().chain(session.take_news(&exchange.visit, resume_after).await?);
    if !gateway.holds_streams {
        return Ok(sse::response(waiting.map(encode).collect::<Vec<Bytes>>().concat().into()));
    }
    let visit = exchange.visit.clone();
    Ok(exchange.hold_open(stream::iter(waiting).chain(session.listen(visit)).map(encode).boxed()))
}
