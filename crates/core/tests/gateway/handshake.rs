//! The older revisions on a gateway with `sessions = false`.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn initialize_agrees_on_a_revision() {
    let (server, _) = start_with(|settings| settings.sessions = false);
    for (wanted, given) in [
        ("2024-11-05", "2024-11-05"),
        ("2025-03-26", "2025-03-26"),
        ("2025-06-18", "2025-06-18"),
        ("2025-11-25", "2025-11-25"),
        (MODERN, "2025-11-25"),
        ("1.0", "2025-11-25"),
    ] {
        let result =
            Call::legacy("initialize", json!({ "protocolVersion": wanted })).send(&server).await.result();
        assert_eq!(result["protocolVersion"], given);
        assert_eq!(result["serverInfo"]["name"], "edgemcp");
    }
    assert_eq!(Call::legacy("initialize", json!({})).send(&server).await.failure(), (200, -32602));
}

#[tokio::test]
async fn older_results_have_no_newer_fields() {
    let (server, _) = start_with(|settings| settings.sessions = false);
    let result = Call::legacy("tools/list", json!({})).send(&server).await.result();
    assert_eq!(result.as_object().unwrap().keys().collect::<Vec<_>>(), ["tools"]);
    assert_eq!(Call::legacy("ping", json!({})).send(&server).await.result(), json!({}));
    // To an older client, 404 would mean that its session has ended.
    assert_eq!(Call::legacy("no/such", json!({})).send(&server).await.failure(), (200, -32601));
    let unknown = Call::legacy("ping", json!({})).header("mcp-protocol-version", "1999-01-01");
    assert_eq!(unknown.send(&server).await.status, 400);
}

#[tokio::test]
async fn notifications_get_202_and_other_methods_405() {
    let (server, _) = start_with(|settings| settings.sessions = false);
    let reply =
        Call::post(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).send(&server).await;
    assert_eq!((reply.status, reply.text.as_str()), (202, ""));
    for method in ["GET", "DELETE", "PUT"] {
        let reply = Call::new(method, "").send(&server).await;
        assert_eq!((reply.status, reply.headers["allow"].to_str().unwrap()), (405, "POST"));
    }
}

#[tokio::test]
async fn only_the_march_revision_has_batches() {
    let (server, _) = start_with(|settings| settings.sessions = false);
    let notification = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
    let batch = json!([request("ping", json!({})), notification, 7, request("initialize", json!({}))]);
    let replies = Call::post(&batch).send(&server).await.json();
    assert_eq!(replies[0], json!({ "jsonrpc": "2.0", "id": 1, "result": {} }));
    assert_eq!([&replies[1]["error"]["code"], &replies[2]["error"]["code"]], [-32600, -32600]);
    assert_eq!(replies.as_array().unwrap().len(), 3);
    assert_eq!(Call::post(&json!([notification])).send(&server).await.status, 202);
    assert_eq!(Call::post(&json!(vec![notification; 51])).send(&server).await.failure(), (400, -32600));
    for revision in ["2025-06-18", "2025-11-25", MODERN] {
        let reply = Call::post(&batch).header("mcp-protocol-version", revision).send(&server).await;
        assert_eq!(reply.failure(), (400, -32600));
    }
}

#[tokio::test]
async fn no_store_is_needed() {
    let (server, world) = start_with(|settings| settings.sessions = false);
    let reply = Call::legacy("initialize", json!({ "protocolVersion": "2025-11-25" })).send(&server).await;
    assert!(!reply.headers.contains_key("mcp-session-id"));
    let call = Call::legacy("tools/call", json!({ "name": "getUser", "arguments": { "name": "a" } }));
    assert_eq!(call.send(&server).await.result()["isError"], false);
    assert_eq!(Call::new("GET", "").at("/sse").send(&server).await.status, 404);
    assert_eq!(world.trips(), 0);
}

#[tokio::test]
async fn a_long_batch_is_refused_as_it_is_read() {
    let (server, _) = start();
    let reply = Call::post(&json!(vec![0; 51])).header("mcp-protocol-version", MODERN).send(&server).await;
    assert!(reply.status == 400 && reply.text.contains("at most 50"), "{reply:?}");
}
