//! The HTTP client, against servers that answer with given bytes.
#![cfg(test)]

use std::io::Write;
use std::time::Duration;

use bytes::Bytes;
use edgemcp_core::Body;
use edgemcp_core::platform::{Fetch, FetchError, PublicOnly};
use edgemcp_native::HttpClient;
use flate2::write::GzEncoder;
use http::{Request, Response};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinHandle;

/// Answers one request with `reply`, and gives the request's head.
async fn answer_once(reply: impl Into<Vec<u8>>) -> (String, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let reply = reply.into();
    let head = tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.push(stream.read_u8().await.unwrap());
        }
        stream.write_all(&reply).await.unwrap();
        String::from_utf8(head).unwrap()
    });
    (origin, head)
}

async fn send(request: http::request::Builder) -> Result<Response<Body>, FetchError> {
    HttpClient::new().unwrap().fetch(request.body(Bytes::new()).unwrap()).await
}

#[tokio::test]
async fn a_request_goes_out_as_written_with_the_length_of_an_empty_body() {
    let (origin, head) = answer_once("HTTP/1.1 204 No Content\r\n\r\n").await;
    let request =
        Request::post(format!("{origin}/a%2Fb?q=1,2&q=%20")).header("x-tag", "a").header("x-tag", "b");
    assert_eq!(send(request).await.unwrap().status(), 204);
    let head = head.await.unwrap();
    assert!(head.starts_with("POST /a%2Fb?q=1,2&q=%20 HTTP/1.1\r\n"), "{head}");
    assert!(head.contains("x-tag: a\r\nx-tag: b\r\n") && head.contains("content-length: 0\r\n"), "{head}");
}

#[tokio::test]
async fn a_redirect_is_handed_back() {
    let (origin, _) = answer_once("HTTP/1.1 302 Found\r\nlocation: /next\r\ncontent-length: 0\r\n\r\n").await;
    let reply = send(Request::get(origin)).await.unwrap();
    assert_eq!(reply.status(), 302);
    assert_eq!(reply.headers()["location"], "/next");
}

#[tokio::test]
async fn gzip_is_decompressed() {
    let head = b"HTTP/1.1 200 OK\r\ncontent-encoding: gzip\r\n\r\n".to_vec();
    let mut reply = GzEncoder::new(head, flate2::Compression::fast());
    reply.write_all(b"hello").unwrap();
    let (origin, _) = answer_once(reply.finish().unwrap()).await;
    assert_eq!(send(Request::get(origin)).await.unwrap().into_body().read(100).await.unwrap(), "hello");
}

#[tokio::test]
async fn a_body_that_breaks_off_is_an_error() {
    let (origin, _) = answer_once("HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf").await;
    assert!(send(Request::get(origin)).await.unwrap().into_body().read(100).await.is_err());
}

#[tokio::test]
async fn errors_say_whether_the_request_was_sent_and_hold_no_url() {
    let not_listening = TcpSocket::new_v4().unwrap();
    not_listening.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}/?token=secret", not_listening.local_addr().unwrap());
    let refused = send(Request::get(url)).await.unwrap_err();
    assert!(matches!(refused, FetchError::Connect(_)), "{refused:?}");

    let (origin, _) = answer_once("").await;
    let dropped = send(Request::get(format!("{origin}/?token=secret"))).await.unwrap_err();
    assert!(matches!(dropped, FetchError::Failed(_)), "{dropped:?}");

    for message in [refused.to_string(), dropped.to_string()] {
        assert!(!message.contains("secret") && !message.contains("127.0.0.1"), "{message}");
    }
}

/// Ways to write 127.0.0.1.
const SPELLINGS: [&str; 8] = [
    "127.0.0.1",
    "localhost",
    "LocalHost",
    "127.1",
    "2130706433",
    "0x7f.0.0.01",
    "127.0.0.1.",
    "[::ffff:7f00:1]",
];

async fn assert_refused(client: &HttpClient, request: http::request::Builder, reason: &str) {
    let url = request.uri_ref().cloned();
    let error = client.fetch(request.body(Bytes::new()).unwrap()).await.unwrap_err();
    assert!(matches!(&error, FetchError::Connect(cause) if cause.contains(reason)), "{url:?}: {error:?}");
}

#[tokio::test]
async fn a_url_from_a_stranger_does_not_reach_this_machine() {
    let (origin, head) = answer_once("HTTP/1.1 204 No Content\r\n\r\n").await;
    let client = HttpClient::default();
    for (host, scheme) in SPELLINGS.iter().flat_map(|host| [(host, "http"), (host, "https")]) {
        let url = origin.replace("127.0.0.1", host).replace("http", scheme);
        assert_refused(&client, Request::get(url).extension(PublicOnly), "not a public one").await;
    }
    client.fetch(Request::get(format!("{origin}/first")).body(Bytes::new()).unwrap()).await.unwrap();
    assert!(head.await.unwrap().starts_with("GET /first "));
}

#[tokio::test]
async fn a_closed_service_is_refused_in_any_spelling_and_other_ports_are_not() {
    let (closed, _head) = answer_once("HTTP/1.1 204 No Content\r\n\r\n").await;
    let client = HttpClient::closed_to(&[closed.trim_start_matches("http://").parse().unwrap()]);
    for host in SPELLINGS {
        assert_refused(&client, Request::get(closed.replace("127.0.0.1", host)), "own runtime").await;
    }
    let (open, _) = answer_once("HTTP/1.1 204 No Content\r\n\r\n").await;
    assert_eq!(client.fetch(Request::get(open).body(Bytes::new()).unwrap()).await.unwrap().status(), 204);
}

#[tokio::test]
async fn a_connection_is_reused_unless_it_was_idle_too_long() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        loop {
            let (mut stream, peer) = listener.accept().await.unwrap();
            let reply = format!("HTTP/1.1 204 No Content\r\nx-peer: {peer}\r\n\r\n");
            tokio::spawn(async move {
                while stream.read(&mut [0; 1024]).await.is_ok_and(|read| read > 0) {
                    stream.write_all(reply.as_bytes()).await.unwrap();
                }
            });
        }
    });
    let brief = HttpClient::default().reusing_within(Duration::from_millis(10));
    for (client, is_reused) in [(HttpClient::default(), true), (brief, false)] {
        let peer = async || {
            let reply = client.fetch(Request::get(&origin).body(Bytes::new()).unwrap()).await.unwrap();
            reply.headers()["x-peer"].clone()
        };
        let first = peer().await;
        tokio::time::sleep(Duration::from_millis(5)).await;
        // As in a frozen process, no task runs meanwhile.
        std::thread::sleep(Duration::from_millis(50));
        assert_eq!(peer().await == first, is_reused);
    }
}
