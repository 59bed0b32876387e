//! One question to the model, in a context that is built for it and then thrown away.

use serde_json::{Value, json};

use super::answer::Answer;
use super::engine::Engine;
use super::log::{Entry, Refusal};
use crate::agent::Step;
use crate::agent::job::{Flow, stop};
use crate::harness::host::wire;
use crate::model::{Assistant, Message, Reply};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Question {
    Plan,
    Act,
    Derive,
}

impl Engine<'_, '_, '_> {
    /// `None` when the reply cannot be read.
    pub async fn ask(&mut self, node: usize, question: Question) -> Flow<Option<Answer>> {
        self.session.meter.check().map_err(stop)?;
        self.session.emit("turn_start", json!({"turnIndex": self.session.meter.turns})).await?;
        let text = self.view(node, question, &self.advice());
        self.session.steering.clear();
        self.session.follow_ups.clear();
        self.session.quiet.clear();

        let example = match question {
            Question::Plan => &self.settings.plan_example,
            Question::Act => &self.settings.act_example,
            Question::Derive => &self.settings.derive_example,
        };
        let turn = |(index, text): (usize, &String)| -> Value {
            let message = Assistant { text: text.clone(), ..Assistant::default() };
            if index % 2 == 0 {
                wire::user(text)
            } else {
                wire::assistant(&Reply { message, ..Reply::default() })
            }
        };
        let session = &mut *self.session;
        session.transcript = example.iter().enumerate().map(turn).collect();
        session.request.messages = session.transcript.iter().map(wire::message).collect();
        (session.record)(Step::Notice { text: text.clone() });
        session.push(Message::User { text: text.clone() }, wire::user(&text)).await?;
        let reply = session.ask().await?;

        let ms = reply.timing.working().as_millis() as u64;
        self.log(Entry::Asked { node, tokens: reply.usage.output_tokens, ms });
        Ok(Answer::read(&reply.message.text).map_err(|why| self.refuse(node, Refusal::Unreadable, why)).ok())
    }

    /// What blocks have said since the last question.
    fn advice(&self) -> Vec<String> {
        let session = &self.session;
        let messages = session.steering.iter().chain(&session.follow_ups).chain(&session.quiet);
        messages.map(|message| wire::text(&message["content"])).collect()
    }
}
