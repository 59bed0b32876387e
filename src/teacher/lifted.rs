//! Finds text that a proposal lifted from a task.

use std::collections::HashSet;
use std::sync::Arc;

use crate::error::Result;
use crate::task::Task;

/// This many words in a row are not shared by chance.
const RUN_WORDS: usize = 8;
/// A shorter instruction counts when it is quoted whole, down to this length.
const SHORTEST_INSTRUCTION_WORDS: usize = 5;
/// A shorter id, such as `fix-git`, could be anyone's words.
const SHORTEST_ID: usize = 12;

/// The ids, instructions and solutions of some tasks.
pub struct TaskText {
    ids: HashSet<String>,
    runs: HashSet<String>,
}

impl TaskText {
    pub fn of(tasks: &[Arc<Task>]) -> Result<Self> {
        let mut runs = HashSet::new();
        for task in tasks {
            let instruction = words(&task.instruction);
            let length = instruction.len().clamp(SHORTEST_INSTRUCTION_WORDS, RUN_WORDS);
            runs.extend(instruction.windows(length).map(|run| run.join(" ")));
            if let Some(solution) = &task.solution {
                let script = std::fs::read(solution.dir.join("solve.sh"))?;
                runs.extend(
                    words(&String::from_utf8_lossy(&script)).windows(RUN_WORDS).map(|run| run.join(" ")),
                );
            }
        }
        let distinctive = |id: &String| id.len() >= SHORTEST_ID && !id.chars().all(char::is_alphabetic);
        Ok(Self { ids: tasks.iter().map(|task| task.id.to_lowercase()).filter(distinctive).collect(), runs })
    }

    /// Whether `text` holds a task's words that `known` does not. Which words, or which task, is never told.
    pub fn is_in(&self, text: &str, known: &str) -> bool {
        !self.found_in(text).is_subset(&self.found_in(known))
    }

    fn found_in(&self, text: &str) -> HashSet<&String> {
        let text = text.to_lowercase();
        let words = words(&text);
        let runs = (SHORTEST_INSTRUCTION_WORDS..=RUN_WORDS).flat_map(|length| words.windows(length));
        let names = text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_'));
        runs.filter_map(|run| self.runs.get(&run.join(" ")))
            .chain(names.filter_map(|name| self.ids.get(name)))
            .collect()
    }
}

fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}
