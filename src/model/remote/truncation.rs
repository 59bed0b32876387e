//! Notices a server that drops history to fit its window and still answers 200.

use std::collections::VecDeque;
use std::sync::Mutex;

use crate::digest::Hasher;
use crate::model::{Message, Request};

/// More than the conversations that can be in flight at once.
const REMEMBERED_PROMPTS: usize = 1024;
/// No server's default window is smaller, so a lower count from an unknown one is not a full window.
const SMALLEST_WINDOW: u64 = 2000;
/// Text is seldom denser than this, so a shorter conversation cannot have filled the window.
const FEWEST_BYTES_PER_TOKEN: u64 = 2;

/// The token counts of recent prompts, by digest. A history that a block has edited matches none.
#[derive(Default)]
pub struct PromptCounts(Mutex<VecDeque<(String, u64)>>);

impl PromptCounts {
    /// Records the server's count for this request, and says whether it shows that text was dropped.
    pub fn shows_truncation(&self, request: &Request, count: u64, window: Option<u32>) -> bool {
        let messages: Vec<Vec<u8>> =
            request.messages.iter().map(|message| serde_json::to_vec(message).unwrap_or_default()).collect();
        let tools = serde_json::to_vec(&request.tools).unwrap_or_default();
        let digest_of_first = |count: usize| {
            let mut hasher = Hasher::default();
            hasher.add(&request.system).add(&tools);
            for message in &messages[..count] {
                hasher.add(message);
            }
            hasher.finish()
        };
        let last_reply =
            request.messages.iter().rposition(|message| matches!(message, Message::Assistant(_)));
        let (previous, current) = (last_reply.map(digest_of_first), digest_of_first(messages.len()));

        let mut counts = self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let earlier =
            counts.iter().find(|(digest, _)| Some(digest) == previous.as_ref()).map(|entry| entry.1);
        counts.push_front((current, count));
        counts.truncate(REMEMBERED_PROMPTS);

        let window = window.map(u64::from);
        if window.is_some_and(|window| count + 1 >= window) {
            return true;
        }
        let bytes =
            (request.system.len() + tools.len() + messages.iter().map(Vec::len).sum::<usize>()) as u64;
        let could_be_full = bytes / FEWEST_BYTES_PER_TOKEN >= window.unwrap_or(SMALLEST_WINDOW);
        could_be_full
            && earlier.is_some_and(|earlier| {
                // A small count that stays exactly the same is a server's placeholder.
                let is_a_count =
                    count > 0 && (earlier >= SMALLEST_WINDOW || window.is_some() && count != earlier);
                is_a_count && count + droppable_reasoning(request) <= earlier
            })
    }
}

/// Templates leave out earlier reasoning once the user speaks again, which shortens a prompt honestly.
fn droppable_reasoning(request: &Request) -> u64 {
    let since_reply =
        request.messages.iter().rev().take_while(|message| !matches!(message, Message::Assistant(_)));
    if !since_reply.into_iter().any(|message| matches!(message, Message::User { .. })) {
        return 0;
    }
    let reasoning = request.messages.iter().map(|message| match message {
        Message::Assistant(assistant) if assistant.text.contains("</think>") => assistant.text.len(),
        Message::Assistant(assistant) => assistant.reasoning.len(),
        _ => 0,
    });
    reasoning.sum::<usize>() as u64
}
