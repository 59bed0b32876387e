//! One attempt at one request: sending it, reading the reply as it streams, and timing it.

use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::endpoint::read_document;
use super::events::{Events, MAX_RESPONSE_BYTES};
use super::failure::{self, Failure};
use super::{Dialect, Remote};
use crate::model::repair::RawCall;
use crate::model::{Enough, Finish, ModelError, Request, Timing, Usage};

/// A reply as the server sent it, before any repair.
#[derive(Default)]
pub struct Draft {
    pub text: String,
    pub reasoning: String,
    pub calls: Vec<RawCall>,
    /// The stream's index for each call.
    pub call_indexes: Vec<Option<u64>>,
    /// Signed thinking, to be sent back unchanged.
    pub thinking: Vec<Value>,
    pub finish: Option<Finish>,
    pub usage: Usage,
    /// The server's own account of its work.
    pub timing: Option<Timing>,
    /// How far the server says that it has read the prompt.
    pub prompt_progress: u64,
    pub is_closed: bool,
    /// Events that carried output.
    pub pieces: u64,
}

impl Draft {
    fn output_bytes(&self) -> usize {
        let calls: usize = self.calls.iter().map(|call| call.name.len() + call.arguments.len()).sum();
        self.text.len() + self.reasoning.len() + calls
    }
}

struct Clock {
    sent: Instant,
    /// Unknown while the request may still be in the server's queue.
    work_began: Option<Instant>,
    first_output: Option<Instant>,
    last_progress: Instant,
    time_left: Option<Duration>,
    stall: Duration,
}

impl Clock {
    async fn limit<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        let stalls_at = self.last_progress + self.stall;
        let runs_out_at =
            self.work_began.zip(self.time_left).and_then(|(began, left)| began.checked_add(left));
        let (deadline, failure) = match runs_out_at.filter(|at| *at < stalls_at) {
            Some(at) => (at, Failure::Final(ModelError::OutOfTime)),
            None => (stalls_at, Failure::Flaky(format!("the model server stalled for {:?}", self.stall))),
        };
        // A timeout never fires on a stream that always has more ready.
        if Instant::now() >= deadline {
            return Err(failure);
        }
        timeout_at(deadline, work).await.map_err(|_| failure)
    }

    fn note_progress(&mut self, is_output: bool) {
        self.last_progress = Instant::now();
        self.work_began.get_or_insert(self.last_progress);
        if is_output {
            self.first_output.get_or_insert(self.last_progress);
        }
    }

    /// With no stream there is no first token to tell the two apart, and all of it counts as decoding.
    fn timing(&self) -> Timing {
        let decoding_since = self.first_output.unwrap_or(self.sent);
        Timing {
            queue_ms: 0,
            prefill_ms: (decoding_since - self.sent).as_millis() as u64,
            decode_ms: decoding_since.elapsed().as_millis() as u64,
        }
    }
}

impl<D: Dialect> Remote<D> {
    pub(super) async fn exchange(
        &self,
        request: &Request,
        max_tokens: u32,
        enough: Option<&Enough>,
    ) -> Result<Draft, Failure> {
        let mut body = self.dialect.body(request, max_tokens);
        for (field, value) in &self.fixed_fields {
            body[field] = value.clone();
        }
        self.dialect.overrule(request, &mut body);
        let sent = Instant::now();
        let mut clock = Clock {
            sent,
            work_began: (!self.facts.announces_work).then_some(sent),
            first_output: None,
            last_progress: sent,
            time_left: request.time_left,
            stall: self.config.stall(),
        };
        let mut draft = Draft::default();
        match self.receive(&body, enough, &mut draft, &mut clock).await {
            // The model's own slip: trying again would be a second attempt for free.
            Err(Failure::GarbledCall) if !request.tools.is_empty() => {
                draft.calls = vec![RawCall::unreadable()]
            }
            outcome => outcome?,
        }
        if draft.usage.output_tokens == 0 {
            // A token limit must still bind when the server counts nothing.
            draft.usage.output_tokens = draft.pieces.max(draft.output_bytes().div_ceil(4) as u64);
        }
        draft.timing.get_or_insert_with(|| clock.timing());
        Ok(draft)
    }

    async fn receive(
        &self,
        body: &Value,
        enough: Option<&Enough>,
        draft: &mut Draft,
        clock: &mut Clock,
    ) -> Result<(), Failure> {
        let url = format!("{}{}", self.endpoint.base, D::PROVIDER.completion_path);
        let mut response = clock.limit(self.endpoint.post(&url, body).send()).await?.map_err(|error| {
            if error.is_connect() { Failure::Away(failure::transport(error)) } else { broken(error) }
        })?;
        if !response.status().is_success() {
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            let body = clock.limit(read_document(response)).await?.unwrap_or_default();
            return Err(failure::classify(status, &headers, &self.endpoint.redact(&body)));
        }

        let (mut events, mut received) = (Events::default(), 0);
        while !draft.is_closed {
            let Some(chunk) = clock.limit(response.chunk()).await?.map_err(broken)? else {
                self.absorb(events.finish(), draft, clock)?;
                break;
            };
            received += chunk.len();
            if received > MAX_RESPONSE_BYTES {
                return Err(Failure::Flaky(format!("the reply is over {} MiB", MAX_RESPONSE_BYTES >> 20)));
            }
            self.absorb(events.push(&chunk), draft, clock)?;
            if draft.usage.prompt_tokens > 0 && enough.is_some_and(|enough| enough(&draft.text)) {
                draft.finish.get_or_insert_default();
                break;
            }
        }
        if draft.finish.is_none() && !(draft.is_closed && draft.pieces > 0) {
            return Err(Failure::Flaky("the model server's response ended without a whole reply".into()));
        }
        clock.first_output.take_if(|_| !events.is_stream);
        Ok(())
    }

    fn absorb(&self, events: Vec<Vec<u8>>, draft: &mut Draft, clock: &mut Clock) -> Result<(), Failure> {
        for event in events {
            if event == b"[DONE]" {
                draft.is_closed = true;
                break;
            }
            let json: Value = serde_json::from_str(&String::from_utf8_lossy(&event))
                .map_err(|error| Failure::Flaky(format!("the model server's reply is not JSON: {error}")))?;
            if let Some(failure) = failure::in_event(&json, || self.endpoint.redact(&event)) {
                return Err(failure);
            }
            let (output_before, progress_before) = (draft.output_bytes(), draft.prompt_progress);
            self.dialect.absorb(&json, draft)?;
            // Keep-alives are not progress, or a hung server could hold a trial for ever.
            let is_output = draft.output_bytes() > output_before;
            if is_output || draft.prompt_progress > progress_before {
                clock.note_progress(is_output);
            }
            draft.pieces += u64::from(is_output);
        }
        Ok(())
    }
}

fn broken(error: reqwest::Error) -> Failure {
    Failure::Flaky(format!("the connection to the model server broke: {}", failure::transport(error)))
}
