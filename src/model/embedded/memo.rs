//! The choices that the model gave after each text that it has continued.
//!
//! Attempts at one task mostly begin alike. A later one draws afresh from the same choices, so it says what it
//! would have said anyway, and needs the model only from the first token that no earlier attempt drew.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

use super::sampler::Choices;

const MAX_BYTES: usize = 64 << 20;
/// About what the map spends on an entry beside its choices.
const ENTRY_BYTES: usize = 128;

#[derive(Default)]
pub struct Memo {
    choices: HashMap<[u8; 32], Choices>,
    bytes: usize,
}

impl Memo {
    pub fn after(&self, tokens: &[u32]) -> Option<&Choices> {
        self.choices.get(&key(tokens))
    }

    pub fn keep(&mut self, tokens: &[u32], choices: Choices) {
        if self.bytes > MAX_BYTES {
            *self = Self::default();
        }
        self.bytes += ENTRY_BYTES + choices.bytes();
        self.choices.insert(key(tokens), choices);
    }
}

/// A strong hash, since a collision would change a reply.
fn key(tokens: &[u32]) -> [u8; 32] {
    Sha256::digest(Vec::from_iter(tokens.iter().flat_map(|token| token.to_le_bytes()))).into()
}
