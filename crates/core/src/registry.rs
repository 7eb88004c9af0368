//! The gateways that a server has: those of its bundle, and those in the store.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::access::Caller;
use crate::bundle::{Bundle, BundleError, BundledGateway, KeySettings};
use crate::gateway::Gateway;
use crate::live::Live;
use crate::refusal::Refusal;
use crate::seal::Sealer;
use crate::store::StoreError;
use crate::sync::lock;
use crate::telemetry::Spans;
use crate::variables::setting;
use crate::{Options, Platform};

/// The variable that holds the admin token. Without it there is no admin API, and no gateway or key
/// is looked for in the store.
pub const ADMIN_TOKEN_VARIABLE: &str = "EDGEMCP_ADMIN_TOKEN";

pub(crate) struct Registry {
    pub(crate) platform: Platform,
    pub(crate) options: Options,
    pub(crate) sealer: Arc<Sealer>,
    pub(crate) live: Live,
    pub(crate) spans: Spans,
    files: Mutex<Files>,
}

struct Files {
    bundle: Bundle,
    opened: HashMap<String, Arc<Gateway>>,
}

impl Registry {
    pub(crate) fn new(bundle: Bundle, platform: Platform, options: Options) -> Self {
        let files = Mutex::new(Files { bundle, opened: HashMap::new() });
        Self {
            sealer: Arc::new(Sealer::new(platform.clone())),
            live: Live::new(&platform),
            spans: Spans::default(),
            platform,
            options,
            files,
        }
    }

    pub(crate) fn admin_token(&self) -> Option<String> {
        setting(&*self.platform.secrets, ADMIN_TOKEN_VARIABLE)
    }

    /// A gateway of gateway.toml hides a stored one with the same id.
    pub(crate) async fn gateway(&self, id: &str) -> Result<Arc<Gateway>, Refusal> {
        match self.file_gateway(id)? {
            Some(gateway) => Ok(gateway),
            None if self.admin_token().is_some() => {
                Box::pin(self.live.gateway(self, id)).await?.ok_or(Refusal::NotFound)
            }
            None => Err(Refusal::NotFound),
        }
    }

    /// The key with this hash. One of gateway.toml costs no trip to the store.
    pub(crate) async fn key(
        &self,
        gateway: &Gateway,
        sha256: &str,
    ) -> Result<Option<KeySettings>, StoreError> {
        match gateway.settings.keys.iter().find(|key| key.sha256 == sha256) {
            None if self.admin_token().is_some() => Box::pin(self.live.key(&gateway.id, sha256)).await,
            in_file => Ok(in_file.cloned()),
        }
    }

    /// Ends when a stored gateway or key is no longer as it was.
    pub(crate) async fn withdrawn(&self, gateway: &Gateway, caller: &Caller) {
        let stored_key = caller.key.as_deref().filter(|key| !gateway.settings.keys.contains(key));
        if gateway.version.is_none() && stored_key.is_none() {
            return std::future::pending().await;
        }
        Box::pin(self.live.withdrawn(gateway, caller, stored_key)).await;
    }

    pub(crate) fn file_ids(&self) -> Result<Vec<String>, BundleError> {
        Ok(lock(&self.files).bundle.ids()?.into_iter().map(Into::into).collect())
    }

    pub(crate) fn file_gateway(&self, id: &str) -> Result<Option<Arc<Gateway>>, BundleError> {
        let mut files = lock(&self.files);
        if let Some(gateway) = files.opened.get(id) {
            return Ok(Some(gateway.clone()));
        }
        let Some(bundled) = files.bundle.gateway(id)? else { return Ok(None) };
        let gateway = Arc::new(self.open(id, bundled));
        files.opened.insert(id.into(), gateway.clone());
        Ok(Some(gateway))
    }

    fn open(&self, id: &str, bundled: BundledGateway) -> Gateway {
        Gateway::new(id, bundled, self.platform.clone(), &self.options, self.sealer.clone())
    }

    pub(crate) async fn reload(&self, bundle: Bundle) -> Result<(), StoreError> {
        let fresh = Files { bundle: bundle.clone(), opened: HashMap::new() };
        let before = std::mem::replace(&mut *lock(&self.files), fresh).bundle;
        for id in bundle.ids().unwrap_or_default() {
            if let (Ok(Some(old)), Ok(Some(new))) = (before.gateway(id), self.file_gateway(id)) {
                for change in new.changes_since(&self.open(id, old)) {
                    new.changes.publish(change).await?;
                }
            }
        }
        Ok(())
    }
}
