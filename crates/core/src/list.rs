//! The lists that a gateway has.

use std::sync::Arc;

use crate::jsonrpc::Raw;

/// One of the lists that a gateway has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum List {
    Tools,
    Prompts,
    Resources,
    Templates,
}

impl List {
    pub(crate) fn method(self) -> &'static str {
        match self {
            Self::Tools => "tools/list",
            Self::Prompts => "prompts/list",
            Self::Resources => "resources/list",
            Self::Templates => "resources/templates/list",
        }
    }

    pub(crate) fn capability(self) -> &'static str {
        if self == Self::Templates { "resources" } else { self.field() }
    }

    /// The field that identifies one of its items.
    pub(crate) fn key_field(self) -> &'static str {
        match self {
            Self::Tools | Self::Prompts => "name",
            Self::Resources => "uri",
            Self::Templates => "uriTemplate",
        }
    }

    /// The field of the result that holds it.
    pub(crate) fn field(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Prompts => "prompts",
            Self::Resources => "resources",
            Self::Templates => "resourceTemplates",
        }
    }
}

/// An item of a list, from a source that is known only when the gateway runs.
#[derive(Clone, PartialEq)]
pub(crate) struct Listing {
    pub(crate) source: Arc<str>,
    /// The name or URI that clients use.
    pub(crate) name: Arc<str>,
    pub(crate) definition: Raw,
}
