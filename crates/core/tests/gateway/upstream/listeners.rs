//! Listening to older upstreams, which behave here as servers on the official SDKs do.

use super::*;
use crate::kit::{announce, calling};

type Feed = mpsc::UnboundedSender<Value>;

/// Answers the first request that `is_it` picks with a stream of what is sent to the feed.
pub(super) fn fed(is_it: fn(&Value) -> bool) -> (Feed, impl Fn(&Value) -> Option<Response<Body>> + Send) {
    let (feed, messages) = mpsc::unbounded::<Value>();
    let messages = Mutex::new(Some(messages));
    let answer = move |request: &Value| {
        let messages = messages.lock().unwrap().take_if(|_| is_it(request))?;
        let events = messages.map(|message| Ok(format!("data: {message}\n\n").into()));
        Response::builder()
            .header("content-type", "text/event-stream")
            .body(Body::Stream(events.boxed()))
            .ok()
    };
    (feed, answer)
}

fn listen_for_tools() -> Call {
    Call::modern("subscriptions/listen", json!({ "notifications": { "toolsListChanged": true } }))
}

#[tokio::test(start_paused = true)]
async fn a_stateless_listener_gets_its_own_session_where_the_shared_one_has_its_stream() {
    let Rig { one, behind, .. } = rig("legacy");
    let mut first = listen_for_tools().open(&one).await;
    first.next().await;
    let gets = AtomicUsize::new(0);
    behind.script(move |_, request| {
        status(409).filter(|_| request.is_null() && gets.fetch_add(1, SeqCst) == 0)
    });
    let mut second = listen_for_tools().open(&one).await;
    second.next().await;
    assert_eq!(behind.count("initialize"), 2);
    announce(&behind.server(), json!("tool_list")).await;
    let heard = tokio::join!(first.next(), second.next());
    assert_eq!([&heard.0["method"], &heard.1["method"]], ["notifications/tools/list_changed"; 2]);
    drop(second);
    pass(1).await;
    assert_eq!(behind.count("DELETE"), 1);
}

#[tokio::test(start_paused = true)]
async fn a_listener_finds_a_restarted_upstream_without_any_call() {
    let Rig { one, behind, .. } = rig("legacy");
    let (feed, stream) = fed(Value::is_null);
    behind.script(move |_, request| stream(request));
    let mut events = listen_for_tools().open(&one).await;
    events.next().await;
    behind.restart();
    drop(feed);
    assert_eq!(events.next().await["method"], "notifications/tools/list_changed");
    assert_eq!(behind.count("initialize"), 2);
}

#[tokio::test(start_paused = true)]
async fn a_listener_keeps_its_connection_of_http_sse() {
    let Rig { one, behind, .. } = rig_of(vec![McpSource { idle_seconds: 4, ..source("sse") }], true);
    let mut events = listen_for_tools().open(&one).await;
    events.next().await;
    assert!(events.is_silent().await);
    assert_eq!(behind.count("GET"), 1);
}

#[tokio::test(start_paused = true)]
async fn log_messages_outside_a_call_follow_the_level_that_was_set_last() {
    let Rig { one, two, behind, .. } = rig("legacy");
    let (feed, stream) = fed(Value::is_null);
    behind.script(move |_, request| stream(request));
    let session = Session::open(&one).await;
    let mut events = session.http("GET").open(&one).await;
    assert!(events.is_silent().await);
    for lowest in ["error", "debug"] {
        session.call("logging/setLevel", json!({ "level": lowest })).send(&two).await.result();
        assert!(events.is_silent().await);
        for level in ["debug", "info", "error"] {
            let params = json!({ "level": level, "data": "x" });
            feed.unbounded_send(
                json!({ "jsonrpc": "2.0", "method": "notifications/message", "params": params }),
            )
            .unwrap();
        }
        assert_eq!(events.next().await["params"]["level"], lowest);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_waits_while_a_question_on_the_listeners_stream_is_open() {
    let Rig { one, behind, .. } = rig("legacy");
    let (news, stream) = fed(Value::is_null);
    let (replies, reply) = fed(|request| request["method"] == "tools/call");
    let call_id = Arc::new(Mutex::new(Value::Null));
    behind.script(move |_, request| {
        if request["method"] == "tools/call" {
            *call_id.lock().unwrap() = request["id"].clone();
            let params =
                json!({ "message": "Name?", "requestedSchema": { "type": "object", "properties": {} } });
            news.unbounded_send(
                json!({ "jsonrpc": "2.0", "id": "q", "method": "elicitation/create", "params": params }),
            )
            .unwrap();
        } else if request["id"] == "q" {
            let result = json!({ "content": [{ "type": "text", "text": request["result"]["action"] }] });
            replies
                .unbounded_send(json!({ "jsonrpc": "2.0", "id": *call_id.lock().unwrap(), "result": result }))
                .unwrap();
            return status(202);
        }
        stream(request).or_else(|| reply(request))
    });
    let session = Session::open(&one).await;
    let mut events = session.http("GET").open(&one).await;
    assert!(events.is_silent().await);
    let person = async {
        let question = events.next().await;
        assert!(events.is_silent().await && events.is_silent().await);
        session
            .post(&json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "action": "decline" } }))
            .send(&one)
            .await;
        events.is_silent().await
    };
    let (reply, _) = tokio::join!(session.call("tools/call", calling("large", json!({}))).send(&one), person);
    assert_eq!(text(&reply.result()), "decline");
}

/// Answers each call with a stream that has these notifications before the response.
fn notifying(behind: &Behind, notifications: Vec<Value>) {
    behind.script(move |_, request| {
        let response = json!({ "jsonrpc": "2.0", "id": request["id"], "result": { "content": [] } });
        let events: String =
            notifications.iter().chain([&response]).map(|it| format!("data: {it}\n\n")).collect();
        let reply = Response::builder().header("content-type", "text/event-stream").body(events.into());
        reply.ok().filter(|_| request["method"] == "tools/call")
    });
}

#[tokio::test(start_paused = true)]
async fn changes_on_a_calls_own_stream_reach_listeners_and_other_instances() {
    let Rig { one, two, behind, .. } = rig("legacy");
    let wanted = json!({ "toolsListChanged": true, "resourceSubscriptions": ["note://a/text"] });
    let mut events =
        Call::modern("subscriptions/listen", json!({ "notifications": wanted })).open(&two).await;
    events.next().await;
    list_tools().send(&two).await.result();
    pass(1).await;
    let updated = notification("notifications/resources/updated", json!({ "uri": "note://a/text" }));
    notifying(&behind, vec![notification("notifications/tools/list_changed", json!({})), updated]);
    call("large", json!({})).send(&one).await.result();
    let lists = behind.count("tools/list");
    list_tools().send(&two).await.result();
    assert_eq!(behind.count("tools/list"), lists + 1);
    assert_eq!(events.next().await["method"], "notifications/tools/list_changed");
    assert_eq!(events.next().await["params"]["uri"], "note://a/text");
    assert!(events.is_silent().await);
}

#[tokio::test(start_paused = true)]
async fn an_update_on_a_sessions_call_goes_to_that_session_alone() {
    let Rig { one, behind, .. } = rig("legacy");
    let (caller, other, note) =
        (Session::open(&one).await, Session::open(&one).await, json!({ "uri": "note://a/text" }));
    for session in [&caller, &other] {
        session.call("resources/subscribe", note.clone()).send(&one).await.result();
    }
    let mut overheard = other.http("GET").open(&one).await;
    notifying(&behind, vec![notification("notifications/resources/updated", note.clone())]);
    let reply = caller.call("tools/call", calling("large", json!({}))).send(&one).await;
    assert!(reply.text.contains("note://a/text") && overheard.is_silent().await, "{reply:?}");
}
