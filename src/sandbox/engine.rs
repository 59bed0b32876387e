//! What a kind of sandbox has to provide. Commands, files and health checks are built on top of this.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use tokio::sync::OnceCell;

use super::shell::Shell;
use super::{Environment, Role, SandboxError};
use crate::error::Result;

/// Takes the place of the image's CMD, as in Harbor. The image's ENTRYPOINT still runs.
pub const IDLE: [&str; 3] = ["sh", "-c", "exec sleep infinity"];

pub type Facts = BTreeMap<String, String>;

/// An environment, with the user's permissions applied to it.
#[derive(Clone, Default, PartialEq)]
pub struct Launch {
    pub environment: Environment,
    pub network: bool,
    pub env: Vec<(String, String)>,
    /// The host variables that a compose file may use.
    pub host_env: Vec<(String, String)>,
}

#[async_trait]
pub trait Engine: Send + Sync {
    /// Proves that the engine works and can take this launch, building and pulling nothing. Returns its name.
    async fn check(&self, launch: &Launch) -> Result<String> {
        Ok(self.prepare(launch).await?.remove("engine").unwrap_or_default())
    }

    /// Proves that the engine works and builds what `start` needs. The facts must not vary between runs.
    async fn prepare(&self, launch: &Launch) -> Result<Facts>;

    async fn start(&self, launch: &Launch) -> Result<Box<dyn Instance>>;
}

/// Work that is done once for each key. Those who ask meanwhile wait for it, and a failure is not kept.
pub struct OncePer<K, V>(Mutex<Vec<(K, Arc<OnceCell<V>>)>>);

impl<K, V> Default for OncePer<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + PartialEq, V: Clone> OncePer<K, V> {
    pub async fn get(&self, key: &K, work: impl Future<Output = Result<V>>) -> Result<V> {
        let cell = {
            let mut cells = self.0.lock().expect("no holder panics");
            let known = cells.iter().position(|(known, _)| known == key).unwrap_or_else(|| {
                cells.push((key.clone(), Arc::default()));
                cells.len() - 1
            });
            cells[known].1.clone()
        };
        cell.get_or_try_init(|| work).await.cloned()
    }
}

/// A started sandbox. Dropping it removes it.
#[async_trait]
pub trait Instance: Send + Sync {
    fn workdir(&self) -> &str;

    fn image_tests(&self) -> Option<&[u8]> {
        None
    }

    fn shell(&self, role: Role) -> &Shell;

    /// Says whose doing it was that a shell stopped answering.
    async fn blame(&self) -> SandboxError;

    async fn stop(&self);
}
