//! The symptoms that a better view of the history could cure: phase C's.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::agent::Step;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// Calls that were made again after other work, for the same result.
    pub redone_calls: u32,
    pub first_prompt_tokens: u64,
    pub longest_prompt_tokens: u64,
}

impl Memory {
    pub(super) fn of(steps: &[Step]) -> Self {
        let mut memory = Self::default();
        let (mut made, mut last) = (HashSet::new(), None);
        for step in steps {
            match step {
                Step::Reply(reply) => {
                    if memory.first_prompt_tokens == 0 {
                        memory.first_prompt_tokens = reply.usage.prompt_tokens;
                    }
                    memory.longest_prompt_tokens =
                        memory.longest_prompt_tokens.max(reply.usage.prompt_tokens);
                }
                Step::Tool { name, arguments, output, blocked_by: None, .. } => {
                    let call = Some((name, arguments, output));
                    memory.redone_calls += u32::from(!made.insert(call) && call != last);
                    last = call;
                }
                _ => {}
            }
        }
        memory
    }

    /// The task and its instructions became less than a quarter of what the student read.
    pub(super) fn buried_the_task(&self) -> bool {
        self.longest_prompt_tokens > 4 * self.first_prompt_tokens
    }
}
