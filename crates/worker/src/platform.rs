//! The Worker's services.
//!
//! Every future here is woken by I/O of the request that made it. The runtime cancels a request
//! that waits on another one's I/O, so they must not be shared.

use std::sync::Arc;
use std::time::Duration;

use edgemcp_core::Platform;
use edgemcp_core::platform::{BodyMemory, BoxFuture, Builtins, Clock, Log, Secrets, Signed};
use futures_channel::oneshot;
use send_wrapper::SendWrapper;
use serde_json::Value;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

use crate::fetch::WorkerFetch;
use crate::host;
use crate::store::{DurableStore, Objects};

/// Each is beside the largest body, and a request is held again as it is sent on. An isolate has 128 MB in all.
const REQUEST_BYTES: usize = 4 << 20;
const REPLY_BYTES: usize = 8 << 20;

pub(crate) fn new(env: JsValue, objects: Objects) -> Platform {
    Platform {
        fetch: Arc::new(WorkerFetch),
        clock: Arc::new(WorkerClock),
        secrets: Arc::new(Bindings(env)),
        store: Arc::new(DurableStore(objects)),
        log: Arc::new(Console),
        builtins: Arc::new(WebApis),
        body_memory: BodyMemory::limited(REQUEST_BYTES, REPLY_BYTES, Arc::new(WorkerClock)),
    }
}

/// Makes a JavaScript future `Send`, as the core asks. A Worker has no other thread to send it to.
pub(crate) fn on_this_thread<F: Future>(future: F) -> SendWrapper<F> {
    SendWrapper::new(future)
}

/// Logs where a panic happened, but not its message, which can quote an argument or a secret.
pub(crate) fn log_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string);
        Console.write(&serde_json::json!({ "error": "panic", "at": place }).to_string());
    }));
}

pub(crate) struct WorkerClock;

impl Clock for WorkerClock {
    fn now(&self) -> Duration {
        Duration::from_millis(js_sys::Date::now() as u64)
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        Box::pin(on_this_thread(async move {
            // Not a promise: one that never settles would keep its Rust callbacks for good.
            let (ring, rung) = oneshot::channel();
            let callback = Closure::once(move || {
                let _ = ring.send(());
            });
            let milliseconds = i32::try_from(duration.as_millis()).unwrap_or(i32::MAX);
            let _timer = Timer(host::set_timeout(&callback, milliseconds));
            let _ = rung.await;
        }))
    }
}

struct Timer(JsValue);

impl Drop for Timer {
    fn drop(&mut self) {
        host::clear_timeout(&self.0);
    }
}

/// The Worker's secrets and variables.
struct Bindings(JsValue);

impl Secrets for Bindings {
    fn get(&self, name: &str) -> Option<String> {
        host::variable(&self.0, name)
    }
}

struct Console;

impl Log for Console {
    fn write(&self, line: &str) {
        host::log(line);
    }
}

struct WebApis;

impl Builtins for WebApis {
    fn decode(&self, charset: &str, bytes: &[u8], is_strict: bool) -> Option<String> {
        host::decode(charset, bytes, is_strict).ok()
    }

    fn verify<'a>(&'a self, key: &'a Value, signed: &'a Signed<'a>) -> BoxFuture<'a, bool> {
        let verdict = host::verify(&key.to_string(), signed.algorithm, signed.message, signed.signature);
        Box::pin(on_this_thread(async {
            JsFuture::from(verdict).await.is_ok_and(|verdict| verdict.is_truthy())
        }))
    }
}
