//! The student as a trial sees it: the parent's replies while the requests are the same, and then the real one.

use std::collections::VecDeque;
use std::sync::LazyLock;
use std::time::Duration;

use async_trait::async_trait;
use regex::Regex;
use serde_json::Value;
use tokio::sync::Mutex;

use super::tape::{Asked, Recorder, Unanswered};
use super::volatile::Renewal;
use crate::agent::Step;
use crate::model::{Assistant, Model, ModelError, Profile, Reply, Request, Usage};
use crate::trial::turn::Turn;
use crate::trial::{Cost, Trace};

/// After a command leaves work in the background, replies keep their recorded pace for this long.
const BACKGROUND_PACING: Duration = Duration::from_secs(60);

pub struct Player<'a, 't> {
    student: &'a dyn Model,
    turn: &'a Turn<'t>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    recorder: Recorder,
    /// What is left of the parent's trial; nothing once this one has gone live.
    asked: VecDeque<Asked>,
    replies: VecDeque<Reply>,
    recorded_values: Vec<String>,
    pacing_left: Duration,
    /// Set while the server has yet to read the replayed history.
    unread: Option<Unread>,
    played: Played,
}

#[derive(Clone, Copy)]
struct Unread {
    tokens: u64,
    time: Duration,
}

#[derive(Default, Clone, Copy)]
pub struct Played {
    pub reused: u32,
    pub went_live: bool,
    /// What the real student spent.
    pub paid: Cost,
}

impl<'a, 't> Player<'a, 't> {
    /// With no parent's trace, it only records.
    pub fn new(student: &'a dyn Model, turn: &'a Turn<'t>, parent: Option<&Trace>) -> Self {
        let mut state = State::default();
        if let Some(Trace { steps, requests, .. }) = parent {
            state.asked = requests.iter().cloned().collect();
            state.replies = steps.iter().filter_map(Step::reply).cloned().collect();
        }
        Self { student, turn, state: Mutex::new(state) }
    }

    pub async fn played(&self) -> Played {
        self.state.lock().await.played
    }

    pub async fn tape(&self) -> Vec<Asked> {
        self.state.lock().await.recorder.tape.clone()
    }

    async fn live(&self, state: &mut State, request: &Request) -> Result<Reply, ModelError> {
        state.asked.clear();
        self.turn.take().await.map_err(ModelError::Fatal)?;
        state.played.went_live = true;
        let unread = state.unread.take();
        let longer = unread.map(|unread| Request {
            time_left: request.time_left.map(|left| left + unread.time),
            ..request.clone()
        });
        let mut reply = self.student.complete(longer.as_ref().unwrap_or(request)).await?;
        state.played.paid.usage += reply.usage;
        state.played.paid.timing += reply.timing;
        if let Some(unread) = unread {
            forgive_warm_up(&mut reply, unread.tokens);
            within_time(&reply, request)?;
        }
        Ok(reply)
    }
}

#[async_trait]
impl Model for Player<'_, '_> {
    fn profile(&self) -> &Profile {
        self.student.profile()
    }

    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let state = &mut *self.state.lock().await;
        let shape = &state.recorder.record(request).shape;
        let result = match state.asked.pop_front().filter(|recorded| recorded.shape == *shape) {
            Some(Asked { unanswered: Some(why), .. }) => Err(why.error()),
            Some(recorded) if !state.replies.is_empty() => state.reuse(&recorded, request).await,
            _ => self.live(state, request).await,
        };
        if let (Err(error), Some(asked)) = (&result, state.recorder.tape.last_mut()) {
            asked.unanswered = Unanswered::of(error);
        }
        result
    }
}

impl State {
    /// A reply that quotes a time or a process id is given this run's, and the next request then differs.
    /// Asking again instead would redraw only such replies, and so bias the trial.
    async fn reuse(&mut self, recorded: &Asked, request: &Request) -> Result<Reply, ModelError> {
        let mut reply = self.replies.pop_front().expect("a reply is left");
        within_time(&reply, request)?;
        recorded.update(&mut self.recorded_values);
        renew(&mut reply.message, &Renewal::new(&self.recorded_values, &self.recorder.values));

        let pause = reply.timing.working().min(self.pacing_left);
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
        self.pacing_left =
            if starts_background_work(&reply.message) { BACKGROUND_PACING } else { self.pacing_left - pause };

        let time = self.unread.map_or(Duration::ZERO, |unread| unread.time) + reply.timing.working();
        self.unread = Some(Unread { tokens: reply.usage.prompt_tokens + reply.usage.output_tokens, time });
        self.played.reused += 1;
        reply.timing.queue_ms = 0;
        Ok(reply)
    }
}

fn within_time(reply: &Reply, request: &Request) -> Result<(), ModelError> {
    match request.time_left {
        Some(left) if reply.timing.working() > left => Err(ModelError::OutOfTime),
        _ => Ok(()),
    }
}

/// A live trial would have found its history in the server's cache.
fn forgive_warm_up(reply: &mut Reply, history_tokens: u64) {
    let Usage { prompt_tokens, cached_tokens, .. } = reply.usage;
    let read = prompt_tokens.saturating_sub(cached_tokens);
    let warm_up = history_tokens.saturating_sub(cached_tokens).min(read);
    reply.timing.prefill_ms -= (reply.timing.prefill_ms * warm_up).checked_div(read).unwrap_or(0);
    reply.usage.cached_tokens += warm_up;
}

fn renew(message: &mut Assistant, renewal: &Renewal) {
    fn within(value: &mut Value, renewal: &Renewal) {
        match value {
            Value::String(text) => renewal.apply(text),
            Value::Array(items) => items.iter_mut().for_each(|item| within(item, renewal)),
            Value::Object(fields) => fields.values_mut().for_each(|item| within(item, renewal)),
            _ => {}
        }
    }
    renewal.apply(&mut message.text);
    let arguments = message.calls.iter_mut().flat_map(|call| call.arguments.values_mut());
    arguments.for_each(|value| within(value, renewal));
}

fn starts_background_work(message: &Assistant) -> bool {
    static DETACHES: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?m)[^&>|]&(?:[^&>]|$)|\b(?:nohup|setsid|tmux|screen|service|systemctl|daemon\w*)\b";
        Regex::new(pattern).expect("valid")
    });
    let mut commands = message.calls.iter().filter_map(|call| call.arguments.get("command")?.as_str());
    commands.any(|command| DETACHES.is_match(command))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Timing;

    #[test]
    fn only_the_new_part_of_a_prompt_is_charged() {
        let charged = |cached_tokens| {
            let usage = Usage { prompt_tokens: 1000, cached_tokens, output_tokens: 5 };
            let timing = Timing { queue_ms: 0, prefill_ms: 1000 - cached_tokens, decode_ms: 70 };
            let mut reply = Reply { usage, timing, ..Reply::default() };
            forgive_warm_up(&mut reply, 900);
            (reply.timing.prefill_ms, reply.usage.cached_tokens, reply.timing.decode_ms)
        };
        assert_eq!([0, 200, 900].map(charged), [(100, 900, 70); 3]);
        assert_eq!([950, 1000].map(charged), [(50, 950, 70), (0, 1000, 70)]);
    }
}
