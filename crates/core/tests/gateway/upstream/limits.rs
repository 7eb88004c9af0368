use std::time::Duration;

use super::*;

#[tokio::test(start_paused = true)]
async fn a_list_stops_at_200_pages_or_past_8_mib() {
    for (description_bytes, pages) in [(0, 200), (3 << 20, 3)] {
        let Rig { one, behind, .. } = rig("modern");
        behind.script(move |_, request| {
            let cursor = format!("{}a", request["params"]["cursor"].as_str().unwrap_or_default());
            let tool = json!({ "name": format!("t{}", cursor.len()), "description": "a".repeat(description_bytes), "inputSchema": {} });
            (request["method"] == "tools/list").then(|| result(request, json!({ "tools": [tool], "nextCursor": cursor })))?
        });
        list_tools().send(&one).await.result();
        assert_eq!(behind.count("tools/list"), pages);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_follows_three_redirects() {
    let Rig { one, behind, .. } = rig("modern");
    behind.script(|_, request| {
        let moved = Response::builder().status(307).header("location", "/mcp/").body(Body::empty());
        moved.ok().filter(|_| request["method"] == "tools/call")
    });
    let result = call("large", json!({})).send(&one).await.result();
    assert!(text(&result).contains("redirects too many times") && behind.count("tools/call") == 4);
}

#[tokio::test(start_paused = true)]
async fn progress_keeps_a_call_alive_for_twenty_timeouts() {
    let Rig { one, world, .. } = rig_of(vec![McpSource { timeout_ms: 2000, ..source("modern") }], true);
    let began = world.clock.now();
    let result = call("count", json!({ "to": 100 })).send(&one).await.result();
    assert!(text(&result).contains("within 40000 ms"), "{result}");
    assert!(world.clock.now() - began < Duration::from_secs(45));
}

#[tokio::test(start_paused = true)]
async fn an_older_client_is_asked_for_sixteen_rounds() {
    let Rig { one, behind, .. } = rig("modern");
    behind.script(|_, request| {
        let again = json!({ "resultType": "input_required", "requestState": "again" });
        result(request, again).filter(|_| request["method"] == "tools/call")
    });
    let call = Session::open(&one).await.call("tools/call", json!({ "name": "large" }));
    assert_eq!((call.send(&one).await.failure(), behind.count("tools/call")), ((200, -32603), 16));
}

#[tokio::test(start_paused = true)]
async fn a_tools_name_is_cut_to_64_characters() {
    let Rig { one, behind, .. } = rig("modern");
    behind.script(|_, request| {
        let tools = [64, 65].map(|length| json!({ "name": "a".repeat(length), "inputSchema": {} }));
        result(request, json!({ "tools": tools })).filter(|_| request["method"] == "tools/list")
    });
    let names = names(&list_tools().send(&one).await.result());
    assert!(names.iter().map(String::len).eq([64, 64]) && names[0] != names[1], "{names:?}");
}

#[tokio::test(start_paused = true)]
async fn an_upstreams_batch_has_a_thousand_messages() {
    for (others, is_error) in [(999, false), (1000, true)] {
        let Rig { one, behind, .. } = rig("modern");
        behind.script(move |_, request| {
            let mut batch = vec![json!({ "jsonrpc": "2.0", "method": "notifications/other" }); others];
            batch.push(json!({ "jsonrpc": "2.0", "id": request["id"], "result": { "content": [] } }));
            (request["method"] == "tools/call").then(|| Response::new(json!(batch).to_string().into()))
        });
        assert_eq!(call("large", json!({})).send(&one).await.result()["isError"] == true, is_error);
    }
}
