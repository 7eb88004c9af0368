//! What a release has stored, as `tests/formats/make.sh` froze it.

use std::sync::Arc;
use std::{fs, thread};

use edgemcp_core::bundle::Bundle;
use edgemcp_core::platform::Secrets;
use edgemcp_core::{Body, Options, Server};
use edgemcp_native::StderrLog;
use serde_json::{Value, json};

use crate::support::{Folder, Running, Upstream, answer, reply, stateless};

const KEY: &str = "emcp_made-up-for-the-version-1-fixture";
const TOKEN: &str = "an-admin-token-of-32-characters-or-more";

fn frozen(name: &str) -> Vec<u8> {
    fs::read(format!("{}/tests/formats/v1/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The origin of an API that answers each request with its head.
fn echo() -> String {
    let upstream = Upstream::new();
    let origin = upstream.origin();
    thread::spawn(move || {
        loop {
            let (head, stream) = upstream.accept();
            let has_token = head.iter().any(|line| line.ends_with("Bearer made-up-token"));
            answer(stream, "200 OK", &format!("{}, token: {has_token}", head[0]));
        }
    });
    origin
}

struct Variables(Value);

impl Secrets for Variables {
    fn get(&self, name: &str) -> Option<String> {
        self.0[name].as_str().map(str::to_owned)
    }
}

#[tokio::test]
async fn a_bundle_of_version_1_is_served() {
    let bundle = Bundle::open(frozen("gateway.bundle")).unwrap();
    assert_eq!(Vec::from_iter(bundle.variables().unwrap()), ["SHOP_TOKEN", "SHOP_URL", "WIKI_URL"]);
    let gateway = bundle.gateway("default").unwrap().unwrap();
    assert_eq!(gateway.settings.instructions.as_deref(), Some("A frozen shop."));
    assert!(gateway.settings.keys[0].rate.is_some());
    let has_body = |position| gateway.tools.plan(position).unwrap().body.is_some();
    assert_eq!(Vec::from_iter((0..gateway.tools.count()).map(has_body)), [false, true]);

    let home = Folder::new();
    let wiki = home.serve();
    let wiki_url = format!("http://{}/mcp", wiki.address);
    let variables = json!({ "SHOP_URL": echo(), "SHOP_TOKEN": "made-up-token", "WIKI_URL": wiki_url });
    let platform = edgemcp_native::platform(Arc::new(Variables(variables)), Arc::new(StderrLog)).unwrap();
    let server = Server::new(bundle, platform, Options::default());
    let call = async |key: &str, name: &str, arguments: Value| {
        let request = http::Request::post("/mcp")
            .header("authorization", format!("Bearer {key}"))
            .header("content-type", "application/json")
            .header("mcp-protocol-version", "2026-07-28")
            .header("mcp-method", "tools/call")
            .header("mcp-name", name)
            .body(Body::from(stateless("tools/call", json!({ "name": name, "arguments": arguments }))));
        let (head, body) = server.handle(request.unwrap(), edgemcp_native::invocation()).await.into_parts();
        format!("{} {}", head.status, String::from_utf8_lossy(&body.read(1 << 20).await.unwrap()))
    };
    assert!(call("emcp_other", "listAllApis", json!({})).await.starts_with("401"));
    let order = json!({ "apiId": "shop_getOrder", "params": { "id": 7, "fields": ["a", "b"] } });
    for (name, arguments, expected) in [
        ("listAllApis", json!({ "query": "money", "limit": 1 }), "shop_addRefund"),
        ("listAllApis", json!({}), "wiki_listOrders"),
        ("getApiDetails", json!({ "apiId": "shop_getOrder" }), "cents"),
        ("executeApi", order, "GET /orders/7?fields=a,b HTTP/1.1, token: true"),
    ] {
        let reply = call(KEY, name, arguments).await;
        assert!(reply.starts_with("200") && reply.contains(expected), "{reply}");
    }
}

#[test]
fn a_state_folder_of_version_1_is_served() {
    let folder = Folder::new();
    folder.write("state/gateway.sqlite", frozen("gateway.sqlite"));
    let mut serve = folder.command(&["serve", "--port", "0", "--state", "state"]);
    serve.env("EDGEMCP_ADMIN_TOKEN", TOKEN).env("EDGEMCP_LIVE_VARIABLES", "SHOP_URL").env("SHOP_URL", echo());
    let server = Running::start(serve);
    let bearer = |token: &str| format!("Authorization: Bearer {token}\r\n");
    let admin = |method: &str, path: &str| -> Value {
        let headers = bearer(TOKEN) + "Connection: close\r\n";
        let reply = reply(server.request(method, &format!("/admin/gateways/shop{path}"), &headers, ""));
        serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap()
    };
    for version in 1..=2 {
        let written: Value = serde_json::from_slice(&frozen(&format!("definition-{version}.json"))).unwrap();
        assert_eq!(admin("GET", &format!("?version={version}")), written);
    }
    let issued = &admin("GET", "/keys")["keys"][0];
    assert_eq!((&issued["name"], &issued["rate"]), (&json!("laptop"), &json!("600/hour")));

    let key = String::from_utf8(frozen("issued-key.txt")).unwrap();
    let call =
        |key, name| reply(server.send_to("/shop/mcp", &bearer(key), "tools/call", json!({ "name": name })));
    assert!(call(KEY, "secondOrders").starts_with("HTTP/1.1 401"));
    assert!(call(key.trim(), "secondOrders").contains("GET /v2/orders"));
    assert_eq!(admin("POST", "/versions/1/restore")["version"], 3);
    assert!(call(key.trim(), "firstOrders").contains("GET /v1/orders"));
}
