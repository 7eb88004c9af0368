//! Each check fails, and fails alone, against a server that is broken in just that way.

use futures_util::StreamExt;

use super::*;

#[tokio::test(start_paused = true)]
async fn a_url_that_leads_to_no_server_fails_once_and_skips_the_rest() {
    for (url, detail) in [
        ("gateway.test/mcp", "no plain http"),
        ("https://down.test/mcp", "could not connect"),
        ("https://gateway.test/nothing", "HTTP 404"),
    ] {
        let report = Network::sound().run(url, Transport::Sse, None).await;
        assert_only_failure(&report, "post", detail);
        assert_eq!(ids(&report, Status::Skipped).len(), 10);
    }
}

#[tokio::test(start_paused = true)]
async fn post() {
    let moved = Network::answering("POST", |_| with_header(reply(307, ""), "location", "/mcp/"));
    assert_only_failure(&moved.verify().await, "post", "HTTP 307 to /mcp/");
    assert_only_failure(
        &Network::answering("POST", |_| reply(200, "<html>")).verify().await,
        "post",
        "<html>",
    );
    assert_only_failure(
        &Network::answering("initialize", |_| never_ending()).verify().await,
        "post",
        "no answer within",
    );
    assert_only_failure(
        &Network::answering("initialize", |seen| seen.answer(json!({}))).verify().await,
        "post",
        "protocolVersion",
    );
    let wrong_id =
        Network::answering("initialize", |_| reply(200, r#"{"jsonrpc":"2.0","id":"x","result":{}}"#));
    assert_only_failure(&wrong_id.verify().await, "post", "not the JSON-RPC response");
    let forgetful = Network::answering("notifications/initialized", |_| reply(404, ""));
    assert_only_failure(&forgetful.verify().await, "post", "HTTP 404");
    let half_dead =
        Network::answering("POST", |seen| reply(if seen.is("initialize") { 400 } else { 500 }, ""));
    assert_only_failure(&half_dead.verify().await, "post", "HTTP 500");
}

#[tokio::test(start_paused = true)]
async fn an_echoed_key_is_hidden_even_where_the_quote_is_cut() {
    for padding in [0, 293] {
        let report = Network::answering("POST", move |_| reply(401, format!("{}{KEY}", "x".repeat(padding))))
            .verify()
            .await;
        assert_only_failure(&report, "post", "HTTP 401");
        assert!(!json!(report).to_string().contains("emcp_"));
    }
}

#[tokio::test(start_paused = true)]
async fn get() {
    for status in [200, 404, 500] {
        let report = Network::answering("GET", move |_| reply(status, "Hello")).verify().await;
        assert_only_failure(&report, "get", &format!("HTTP {status} Hello"));
    }
}

#[tokio::test(start_paused = true)]
async fn delete() {
    let report = Network::answering("DELETE", |_| reply(404, "")).verify().await;
    assert_only_failure(&report, "delete", "HTTP 404");
    assert_eq!(ids(&report, Status::Skipped), ["ended-session"]);
}

#[tokio::test(start_paused = true)]
async fn session_id() {
    let stripped = Network::new(|_, mut response| {
        response.headers_mut().remove("mcp-session-id");
        response
    });
    assert_only_failure(&stripped.verify().await, "session-id", "HTTP 400");
    assert_only_failure(
        &Network::answering("ping", |_| reply(404, "")).verify().await,
        "session-id",
        "HTTP 404",
    );
}

#[tokio::test(start_paused = true)]
async fn get_makes_no_session() {
    let network = Network::answering("GET", |_| with_header(never_ending(), "mcp-session-id", "new"));
    assert_only_failure(&network.verify().await, "get-makes-no-session", "is given one");
}

#[tokio::test(start_paused = true)]
async fn no_endpoint() {
    let network = Network::answering("GET", |_| stream("event: endpoint\ndata: /messages\n\n"));
    assert_only_failure(&network.verify().await, "no-endpoint", "belongs to HTTP+SSE");
}

#[tokio::test(start_paused = true)]
async fn ended_session() {
    for status in [200, 400] {
        let network = Network::new(move |seen, response| {
            if seen.is("ping") && response.status() == 404 { reply(status, "") } else { response }
        });
        assert_only_failure(&network.verify().await, "ended-session", &format!("HTTP {status}"));
    }
}

#[tokio::test(start_paused = true)]
async fn stateless_and_its_time_is_its_own() {
    let incomplete = Network::answering("tools/list", |seen| seen.answer(json!({ "tools": [] })));
    assert_only_failure(&incomplete.verify().await, "stateless", "resultType");
    let report = Network::answering("server/discover", |_| never_ending()).verify().await;
    assert_only_failure(&report, "stateless", "no answer within 20 s");
    assert_eq!((check(&report, "post").ms, check(&report, "stateless").ms), (0, 20_000));
}

#[tokio::test(start_paused = true)]
async fn sse_and_the_key_stays_at_its_origin() {
    for (events, detail) in [
        ("data: {}\n\n", "does not begin with `endpoint`"),
        ("event: endpoint\ndata: https://other.test/messages\n\n", "another origin"),
        ("event: endpoint\ndata: /nothing\n\n", "HTTP 404"),
    ] {
        let network = Network::new(
            move |seen, response| if seen.head.uri.path() == "/sse" { stream(events) } else { response },
        );
        assert_only_failure(&network.verify().await, "sse", detail);
        assert!(network.seen.lock().unwrap().iter().all(|seen| seen.head.uri.host() == Some("gateway.test")));
    }
}

async fn listing(result: Value) -> Report {
    let network = Network::new(move |seen, response| {
        if seen.is("tools/list") && seen.has_session() { seen.answer(result.clone()) } else { response }
    });
    network.run(URL, Transport::StreamableHttp, None).await
}

#[tokio::test(start_paused = true)]
async fn tools() {
    assert_only_failure(&listing(json!({})).await, "tools", "has no `tools`");
    assert_only_failure(&listing(json!({ "tools": [], "nextCursor": "again" })).await, "tools", "pages");
    let report = Network::sound().run("https://gateway.test/sessionless/mcp", Transport::Sse, None).await;
    assert_only_failure(&report, "tools", "chosen transport");
}

#[tokio::test(start_paused = true)]
async fn definitions() {
    let named = |name: &str| json!({ "name": name, "inputSchema": { "type": "object" } });
    let with = |schema: Value| json!([{ "name": "t", "inputSchema": schema }]);
    let taking = |name: &str, schema: Value| {
        with(json!({ "type": "object", "properties": { name: schema }, "$defs": { "a b": {} } }))
    };
    for (tools, detail) in [
        (json!([named("a.b")]), "\"a.b\": its name"),
        (json!([named(&"a".repeat(65))]), "its name"),
        (json!([7]), "its name"),
        (json!([named("a"), named("a")]), "used twice"),
        (with(json!(null)), "not of type object"),
        (with(json!({ "type": "object", "oneOf": [] })), "at the root"),
        (taking("a[b]", json!({})), "an argument's name"),
        (taking("a", json!({ "anyOf": [{ "type": ["array", "null"] }] })), "no `items`"),
        (taking("a", json!({ "$ref": "#/$defs/gone" })), "$ref"),
        (taking("a", json!({ "required": true })), "not a list"),
    ] {
        assert_only_failure(&listing(json!({ "tools": tools })).await, "definitions", detail);
    }
    assert!(listing(json!({ "tools": taking("required", json!({ "$ref": "#/$defs/a%20b" })) })).await.ok);
    for count in [0, 129] {
        let report = listing(
            json!({ "tools": Value::from_iter((0..count).map(|number| named(&format!("t{number}")))) }),
        )
        .await;
        assert_eq!((report.ok, ids(&report, Status::Warning)), (true, vec!["definitions"]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_reply_has_a_size_and_a_time() {
    static MEBIBYTE: [u8; 1 << 20] = [b' '; 1 << 20];
    let endless = |_| Body::Stream(futures_util::stream::repeat_with(|| Ok(MEBIBYTE[..].into())).boxed());
    let flooded = Network::answering("initialize", move |_| reply(200, "").map(endless));
    assert_only_failure(&flooded.verify().await, "post", "larger than 67108864 bytes");
    let silent = Network::answering("initialize", |_| never_ending());
    assert_only_failure(&silent.verify().await, "post", "no answer within 20 s");
}
