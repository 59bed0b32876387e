//! Guesses at the next tokens, from what followed the same words before.
//!
//! Decoding waits on memory, so checking a few guesses in the same pass is nearly free. Every token is still
//! drawn from the model's own logits: a guess changes how long a reply takes, never what it says.

use std::collections::HashMap;

/// Lengths of context to match, the most telling first.
const ORDERS: [usize; 5] = [12, 6, 3, 2, 1];
const MAX_CONTEXTS: usize = 1 << 19;

#[derive(Default)]
pub struct Drafter {
    followers: HashMap<u64, u32>,
}

impl Drafter {
    /// Learns what follows what in `tokens`, from position `from` on.
    pub fn learn(&mut self, tokens: &[u32], from: usize) {
        if self.followers.len() > MAX_CONTEXTS {
            self.followers.clear();
        }
        for at in from..tokens.len() {
            self.followers.extend(contexts(&tokens[..at]).map(|context| (context, tokens[at])));
        }
    }

    pub fn guess(&self, tokens: &[u32], count: usize) -> Vec<u32> {
        let mut recent = tokens[tokens.len().saturating_sub(ORDERS[0])..].to_vec();
        let next = || {
            let token = *contexts(&recent).find_map(|context| self.followers.get(&context))?;
            recent.push(token);
            Some(token)
        };
        std::iter::from_fn(next).take(count).collect()
    }
}

/// A hash of each ending of `tokens`. A collision costs only a wrong guess.
fn contexts(tokens: &[u32]) -> impl Iterator<Item = u64> {
    let mix = |hash: u64, token: &u32| {
        (hash.rotate_left(23) ^ u64::from(*token)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    };
    ORDERS
        .into_iter()
        .filter_map(move |order| Some(tokens[tokens.len().checked_sub(order)?..].iter().fold(1, mix)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_known_context_decides() {
        let mut drafter = Drafter::default();
        drafter.learn(&[1, 2, 3, 4, 9, 2, 5], 0);
        assert_eq!(drafter.guess(&[8, 1, 2], 3), [3, 4, 9]);
        assert_eq!(drafter.guess(&[8, 2], 3), [5]);
        assert!(drafter.guess(&[8], 3).is_empty());
    }
}
