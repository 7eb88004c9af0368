//! The keys of `_meta` that MCP defines.

pub(crate) const PREFIX: &str = "io.modelcontextprotocol/";
pub(crate) const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub(crate) const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
pub(crate) const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
pub(crate) const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
pub(crate) const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
pub(crate) const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

/// How the gateway names itself, to clients and to upstreams.
pub(crate) const IDENTITY: &str =
    concat!(r#"{"name":"edgemcp","version":""#, env!("CARGO_PKG_VERSION"), r#""}"#);
