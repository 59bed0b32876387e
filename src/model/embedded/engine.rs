//! The thread that owns the model. Requests made at the same time share each pass over the weights.

use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::cache::{PrefixCache, Sequence};
use super::chat::Chat;
use super::draft::Drafter;
use super::llama::{Feed, Llama};
use super::memo::Memo;
use super::sampler::{Choices, Sampler};
use crate::model::{Assistant, Enough, Finish, ModelError, Reply, Request, Timing, Usage};

/// Requests served at once. Others wait their turn.
pub const SLOTS: usize = 4;
/// Prompt tokens read in one pass, which bounds how late a deadline or a dropped request is noticed.
const PROMPT_CHUNK: usize = 60;
const MAX_GUESSES: usize = 9;
/// What one more token adds to a pass, as a share of a pass with one token.
const GUESS_COST: f32 = 0.22;
const CACHE_BYTES: usize = 1 << 30;
/// No token is this long, so a prompt with more bytes for each place in the window is refused unread.
const MAX_TOKEN_BYTES: usize = 128;

pub struct Job {
    pub request: Request,
    pub enough: Option<Enough>,
    pub arrived: Instant,
    pub answer: oneshot::Sender<Result<Reply, ModelError>>,
}

pub struct Engine {
    llama: Llama,
    chat: Chat,
    sampler: Sampler,
    window: usize,
    cache: PrefixCache,
    drafter: Drafter,
    memo: Memo,
}

struct Generation {
    job: Job,
    /// The prompt, then the reply so far.
    tokens: Vec<u32>,
    /// The start of `tokens` that the model has read.
    sequence: Sequence,
    prompt_length: usize,
    cached: usize,
    max_length: usize,
    random: fastrand::Rng,
    prefill: Duration,
    decode: Duration,
    outcome: Option<Result<Finish, ModelError>>,
}

/// What one generation reads in a pass: tokens that it has, then guesses.
struct Input {
    tokens: Vec<u32>,
    outputs: usize,
}

impl Engine {
    pub fn new(llama: Llama, chat: Chat, sampler: Sampler, window: usize) -> Self {
        Self {
            llama,
            chat,
            sampler,
            window,
            cache: PrefixCache::new(CACHE_BYTES),
            drafter: Drafter::new(),
            memo: Memo::default(),
        }
    }

    /// Serves jobs until their sender is gone.
    pub fn run(mut self, jobs: &Receiver<Job>) {
        while let Ok(first) = jobs.recv() {
            let mut active = Vec::from_iter(self.admit(first));
            while !active.is_empty() {
                for ended in active.extract_if(.., |generation| generation.has_ended()) {
                    self.retire(ended);
                }
                let waiting = jobs.try_iter().filter_map(|job| self.admit(job));
                active.extend(waiting.take(SLOTS - active.len()));
                if active.iter().all(|generation| !generation.has_ended()) && !active.is_empty() {
                    self.step(&mut active);
                }
            }
        }
    }

    fn admit(&mut self, job: Job) -> Option<Generation> {
        let tokens = match self.prompt(&job.request) {
            Ok(tokens) => tokens,
            Err(error) => {
                let _ = job.answer.send(Err(error));
                return None;
            }
        };
        let mut generation = Generation {
            prompt_length: tokens.len(),
            cached: tokens.len(),
            max_length: self.window.min(tokens.len() + job.request.max_tokens as usize),
            outcome: (job.request.max_tokens == 0).then_some(Ok(Finish::Length)),
            random: fastrand::Rng::new(),
            prefill: Duration::ZERO,
            decode: Duration::ZERO,
            sequence: Sequence::default(),
            job,
            tokens,
        };
        let started = Instant::now();
        while !generation.has_ended()
            && let Some(choices) = self.memo.after(&generation.tokens)
        {
            generation.draw(choices, &self.chat);
        }
        generation.decode = started.elapsed();
        if !generation.has_ended() {
            // The last token is always read again, for its logits.
            generation.sequence =
                self.cache.longest_prefix(&generation.tokens[..generation.tokens.len() - 1]);
            generation.cached = generation.cached.min(generation.sequence.len());
            self.drafter.learn(&generation.tokens, generation.sequence.len());
        }
        Some(generation)
    }

    fn prompt(&self, request: &Request) -> Result<Vec<u32>, ModelError> {
        if super::chat::turns(request).map(|(_, text)| text.len()).sum::<usize>()
            > self.window * MAX_TOKEN_BYTES
        {
            return Err(ModelError::Overflow);
        }
        let tokens = self.chat.prompt(request).map_err(ModelError::Fatal)?;
        if tokens.len() < self.window { Ok(tokens) } else { Err(ModelError::Overflow) }
    }

    fn step(&mut self, active: &mut [Generation]) {
        let started = Instant::now();
        // The more requests share a pass, the less idle time is left for guesses.
        let min_chance = GUESS_COST * active.len() as f32;
        let inputs: Vec<Input> =
            active.iter().map(|generation| generation.input(&self.drafter, min_chance)).collect();
        let feeds = active.iter_mut().zip(&inputs).map(|(generation, input)| Feed {
            sequence: &mut generation.sequence,
            tokens: &input.tokens,
            outputs: input.outputs,
        });
        let logits = self.llama.forward(&mut feeds.collect::<Vec<_>>());

        // Each pays for its share of the pass. The rest counts as queuing.
        let per_token = started.elapsed() / inputs.iter().map(|input| input.tokens.len() as u32).sum();
        let rows: Vec<&[f32]> = logits.chunks(self.llama.config.vocab_size).collect();
        let mut rows = rows.as_slice();
        for (generation, input) in active.iter_mut().zip(&inputs) {
            let drawing = Instant::now();
            let is_prefill = generation.sequence.len() - input.tokens.len() < generation.prompt_length;
            let own_rows = rows.split_off(..input.outputs).expect("a row for each output");
            self.draw(generation, own_rows, &input.tokens[input.tokens.len() - input.outputs..]);
            generation.charge(is_prefill, per_token * input.tokens.len() as u32 + drawing.elapsed());
        }
    }

    /// Draws a token from each row, for as long as the token that the row follows was guessed right.
    fn draw(&mut self, generation: &mut Generation, rows: &[&[f32]], fed: &[u32]) {
        for (logits, fed) in rows.iter().zip(fed) {
            if generation.outcome.is_some() || generation.tokens.last() != Some(fed) {
                break;
            }
            let (choices, length) = (self.sampler.choices(logits), generation.tokens.len());
            generation.draw(&choices, &self.chat);
            self.memo.keep(&generation.tokens[..length], choices);
            self.drafter.learn_drawn(&generation.tokens);
        }
        generation.sequence.truncate(generation.tokens.len() - 1);
    }

    fn retire(&mut self, mut generation: Generation) {
        if let Some(outcome) = generation.outcome.take() {
            let reply = outcome.and_then(|finish| generation.to_reply(finish, &self.chat));
            let _ = generation.job.answer.send(reply);
        }
        self.cache.keep(generation.sequence);
    }
}

impl Generation {
    fn has_ended(&self) -> bool {
        self.outcome.is_some() || self.job.answer.is_closed()
    }

    fn reply(&self) -> &[u32] {
        &self.tokens[self.prompt_length..]
    }

    fn draw(&mut self, choices: &Choices, chat: &Chat) {
        let token = choices.draw(&mut self.random);
        self.tokens.push(token);
        let is_enough = |enough: &Enough| chat.decode(self.reply()).is_ok_and(|text| enough(&text));
        if chat.ends_turn(token) || self.job.enough.as_ref().is_some_and(is_enough) {
            self.outcome = Some(Ok(Finish::Stop));
        } else if self.tokens.len() == self.max_length {
            self.outcome = Some(Ok(Finish::Length));
        }
    }

    fn input(&self, drafter: &Drafter, min_chance: f32) -> Input {
        let unread = &self.tokens[self.sequence.len()..];
        if unread.len() > PROMPT_CHUNK {
            return Input { tokens: unread[..PROMPT_CHUNK].to_vec(), outputs: 0 };
        }
        let room = MAX_GUESSES.min(self.max_length - self.tokens.len() - 1);
        let guessed: Vec<u32> = drafter.guess(&self.tokens, min_chance).take(room).collect();
        Input { tokens: [unread, &guessed].concat(), outputs: 1 + guessed.len() }
    }

    fn charge(&mut self, is_prefill: bool, time: Duration) {
        *(if is_prefill { &mut self.prefill } else { &mut self.decode }) += time;
        if self.job.request.time_left.is_some_and(|allowed| self.prefill + self.decode > allowed) {
            self.outcome.get_or_insert(Err(ModelError::OutOfTime));
        }
    }

    fn to_reply(&self, finish: Finish, chat: &Chat) -> Result<Reply, ModelError> {
        let milliseconds = |time: Duration| time.as_millis() as u64;
        Ok(Reply {
            message: Assistant {
                text: chat.decode(self.reply()).map_err(ModelError::Fatal)?,
                ..Assistant::default()
            },
            finish,
            usage: Usage {
                prompt_tokens: self.prompt_length as u64,
                cached_tokens: self.cached as u64,
                output_tokens: self.reply().len() as u64,
            },
            timing: Timing {
                queue_ms: milliseconds(self.job.arrived.elapsed().saturating_sub(self.prefill + self.decode)),
                prefill_ms: milliseconds(self.prefill),
                decode_ms: milliseconds(self.decode),
            },
            repairs: Vec::new(),
        })
    }
}
