use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) const CONFIG: &str = r#"[gateways.default]
public = true

[gateways.default.sources.shop]
openapi = "shop.json"
base_url = "http://127.0.0.1:9"
"#;

/// A document with one operation, `GET /orders`, called `name`.
pub(crate) fn document(name: &str) -> String {
    let operation = json!({ "operationId": name, "responses": { "200": { "description": "Orders" } } });
    let info = json!({ "title": "Shop", "version": "1" });
    json!({ "openapi": "3.0.3", "info": info, "paths": { "/orders": { "get": operation } } }).to_string()
}

/// A folder that starts with a working gateway.toml and shop.json.
pub(crate) struct Folder(TempDir);

pub(crate) struct Outcome {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Outcome {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub(crate) fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    pub(crate) fn json(self) -> Value {
        serde_json::from_str(&self.success()).unwrap()
    }

    #[track_caller]
    pub(crate) fn fails_with(&self, words: &str) {
        assert_eq!(self.code, Some(1), "{}", self.stderr);
        assert!(self.stderr.contains(words), "{}", self.stderr);
    }
}

impl Folder {
    pub(crate) fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("gateway.toml", CONFIG);
        folder.write("shop.json", document("listOrders"));
        folder
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_edgemcp"));
        command.args(arguments).current_dir(self.0.path()).env_clear();
        command
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    pub(crate) fn serve(&self) -> Running {
        Running::start(self.command(&["serve", "--port", "0"]))
    }
}

/// The lines of a pipe or a connection, as they come.
pub(crate) struct Lines(Receiver<String>);

impl Lines {
    pub(crate) fn of(reader: impl Read + Send + 'static) -> Self {
        let (sender, lines) = channel();
        thread::spawn(move || {
            BufReader::new(reader).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self(lines)
    }

    /// Up to the next line that holds `words`.
    #[track_caller]
    pub(crate) fn until(&self, words: &str) -> Vec<String> {
        let mut seen = Vec::new();
        while let Ok(line) = self.0.recv_timeout(PATIENCE) {
            let found = line.contains(words);
            seen.push(line);
            if found {
                return seen;
            }
        }
        panic!("no {words:?} in {seen:#?}");
    }

    /// Up to the end.
    pub(crate) fn rest(&self) -> Vec<String> {
        std::iter::from_fn(|| self.0.recv_timeout(PATIENCE).ok()).collect()
    }
}

/// A server, with its two output streams merged.
pub(crate) struct Running {
    child: Child,
    lines: Lines,
    pub(crate) address: String,
}

impl Running {
    pub(crate) fn start(mut command: Command) -> Self {
        let (reader, writer) = std::io::pipe().unwrap();
        let child =
            command.stdin(Stdio::null()).stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        drop(command);
        let mut running = Self { child, lines: Lines::of(reader), address: String::new() };
        running.address = running.wait_for("/mcp").split('/').nth(2).unwrap().to_owned();
        running
    }

    /// What it prints, up to the next line that holds `words`.
    #[track_caller]
    pub(crate) fn output_until(&self, words: &str) -> Vec<String> {
        self.lines.until(words)
    }

    #[track_caller]
    pub(crate) fn wait_for(&self, words: &str) -> String {
        self.output_until(words).pop().unwrap()
    }

    /// Sends a POST whole, before reading anything.
    pub(crate) fn post(&self, path: &str, headers: &str, body: &str) -> TcpStream {
        self.request("POST", path, headers, body)
    }

    pub(crate) fn request(&self, method: &str, path: &str, headers: &str, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let (host, length) = (&self.address, body.len());
        let head = format!("Host: {host}\r\nContent-Type: application/json\r\nContent-Length: {length}\r\n");
        stream
            .write_all(format!("{method} {path} HTTP/1.1\r\n{head}{headers}\r\n{body}").as_bytes())
            .unwrap();
        stream
    }

    pub(crate) fn send(&self, method: &str, params: Value) -> TcpStream {
        self.send_to("/mcp", "", method, params)
    }

    pub(crate) fn send_to(&self, path: &str, more_headers: &str, method: &str, params: Value) -> TcpStream {
        let name = params["name"].as_str().map(|name| format!("Mcp-Name: {name}\r\n")).unwrap_or_default();
        let headers =
            format!("Connection: close\r\nMCP-Protocol-Version: 2026-07-28\r\nMcp-Method: {method}\r\n");
        self.post(path, &(headers + &name + more_headers), &stateless(method, params))
    }

    pub(crate) fn first_tool(&self) -> Value {
        result(self.send("tools/list", json!({})))["tools"][0]["name"].take()
    }

    pub(crate) fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Signals it, and waits until it has closed its port.
    pub(crate) fn stop_accepting(&self, signal: &str) {
        self.signal(signal);
        while TcpStream::connect(&self.address).is_ok() {
            thread::sleep(Duration::from_millis(10));
        }
    }

    pub(crate) fn wait(mut self) -> ExitStatus {
        self.child.wait().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub(crate) fn message(method: &str, params: Value) -> String {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string()
}

pub(crate) fn initialize() -> String {
    let client = json!({ "name": "test", "version": "1" });
    message(
        "initialize",
        json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client }),
    )
}

/// A request of 2026-07-28.
pub(crate) fn stateless(method: &str, mut params: Value) -> String {
    params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!("2026-07-28");
    params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
    message(method, params)
}

pub(crate) fn reply(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

pub(crate) fn result(stream: TcpStream) -> Value {
    let reply = reply(stream);
    assert!(reply.starts_with("HTTP/1.1 200"), "{reply}");
    serde_json::from_str::<Value>(reply.split_once("\r\n\r\n").unwrap().1).unwrap()["result"].take()
}

/// A server whose replies the test writes.
pub(crate) struct Upstream(TcpListener);

impl Upstream {
    pub(crate) fn new() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").unwrap())
    }

    pub(crate) fn origin(&self) -> String {
        format!("http://{}", self.0.local_addr().unwrap())
    }

    /// The next request's head, and the connection to answer on.
    pub(crate) fn accept(&self) -> (Vec<String>, TcpStream) {
        let (stream, _) = self.0.accept().unwrap();
        let head = BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        (head.collect(), stream)
    }
}

pub(crate) fn answer(mut stream: TcpStream, status_and_headers: &str, body: &str) {
    write!(stream, "HTTP/1.1 {status_and_headers}\r\nConnection: close\r\n\r\n{body}").unwrap();
}
