//! SHA-256 identities of harnesses, tasks and conditions.

use sha2::{Digest, Sha256};

/// Hashes a sequence of parts. Each is prefixed by its length, so no two sequences share an encoding.
#[derive(Default)]
pub struct Hasher(Sha256);

impl Hasher {
    pub fn add(&mut self, part: impl AsRef<[u8]>) -> &mut Self {
        let part = part.as_ref();
        self.0.update((part.len() as u64).to_le_bytes());
        self.0.update(part);
        self
    }

    pub fn finish(self) -> String {
        hex::encode(self.0.finalize())
    }
}

pub fn of(content: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(content))
}

/// The prefix shown to users.
pub fn short(digest: &str) -> &str {
    digest.get(..10).unwrap_or(digest)
}
