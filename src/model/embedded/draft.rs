//! Guesses at the next tokens, from what followed the same words before.
//!
//! Decoding waits on memory, so checking a few guesses in the same pass is cheap. Every token is still drawn
//! from the model's own logits: a guess changes how long a reply takes, never what it says.

use std::collections::HashMap;

/// Lengths of context to match, the most telling first.
const ORDERS: [usize; 6] = [48, 12, 6, 3, 2, 1];
const MAX_CONTEXTS: usize = 1 << 19;
/// The weight of the latest token in a hit rate.
const LEARNING_RATE: f32 = 0.03;

pub struct Drafter {
    followers: HashMap<u64, u32>,
    /// How often the model has lately agreed with a guess from each of `ORDERS`.
    hit_rates: [f32; ORDERS.len()],
}

impl Drafter {
    pub fn new() -> Self {
        Self { followers: HashMap::new(), hit_rates: [0.5; ORDERS.len()] }
    }

    /// Learns what follows what in `tokens`, from position `from` on.
    pub fn learn(&mut self, tokens: &[u32], from: usize) {
        if self.followers.len() > MAX_CONTEXTS {
            self.followers.clear();
        }
        for at in from..tokens.len() {
            self.followers.extend(contexts(&tokens[..at]).map(|(_, context)| (context, tokens[at])));
        }
    }

    /// Learns from the last of `tokens`, which the model has just drawn.
    pub fn learn_drawn(&mut self, tokens: &[u32]) {
        let last = tokens.len() - 1;
        if let Some((order, guess)) = self.follower(&tokens[..last]) {
            self.hit_rates[order] +=
                LEARNING_RATE * (f32::from(guess == tokens[last]) - self.hit_rates[order]);
        }
        self.learn(tokens, last);
    }

    /// The tokens after `tokens`, for as long as all are right with at least `min_chance`.
    pub fn guess(&self, tokens: &[u32], min_chance: f32) -> impl Iterator<Item = u32> {
        let mut recent = tokens[tokens.len().saturating_sub(ORDERS[0])..].to_vec();
        let mut chance = 1.0;
        std::iter::from_fn(move || {
            let (order, token) = self.follower(&recent)?;
            recent.push(token);
            chance *= self.hit_rates[order];
            (chance >= min_chance).then_some(token)
        })
    }

    fn follower(&self, tokens: &[u32]) -> Option<(usize, u32)> {
        contexts(tokens).find_map(|(order, context)| Some((order, *self.followers.get(&context)?)))
    }
}

/// A hash of each ending of `tokens`, with its index in `ORDERS`. A collision costs only a wrong guess.
fn contexts(tokens: &[u32]) -> impl Iterator<Item = (usize, u64)> {
    let mix = |hash: u64, token: &u32| {
        (hash.rotate_left(23) ^ u64::from(*token)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    };
    let endings = ORDERS.into_iter().enumerate().filter(|(_, length)| *length <= tokens.len());
    endings.map(move |(order, length)| (order, tokens[tokens.len() - length..].iter().fold(u64::MAX, mix)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_known_context_decides_until_it_proves_unreliable() {
        let mut drafter = Drafter::new();
        drafter.learn(&[1, 2, 3, 4, 9, 2, 5], 0);
        let guess = |drafter: &Drafter, tokens| drafter.guess(tokens, 0.1).collect::<Vec<_>>();
        assert_eq!(guess(&drafter, &[8, 1, 2]), [3, 4, 9]);
        assert_eq!(guess(&drafter, &[8, 2]), [5]);
        assert!(guess(&drafter, &[8]).is_empty());

        (100..200).for_each(|surprise| drafter.learn_drawn(&[7, surprise]));
        assert!(guess(&drafter, &[8, 2]).is_empty());
    }
}
