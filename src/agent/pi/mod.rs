//! Real Pi in the sandbox, with the native agent's harness files, limits and steps.

mod channel;
mod export;
mod kit;
mod trace;

use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub use export::{USAGE, equip};
pub use kit::Kit;

use self::channel::{Channel, Event};
use self::trace::Trace;
use super::job::{Flow, stop};
use super::limits::Meter;
use super::{Ending, Job, Outcome, Step};
use crate::error::Error;
use crate::harness::host::{self, Report};
use crate::harness::{Action, Fault, FaultKind};
use crate::model::proxy::{Answer, FaultyCalls, Translator};

const STARTUP_TIME: Duration = Duration::from_secs(120);
/// How long a block may keep control. Node has no count of work, as QuickJS has.
const BLOCK_TIME: Duration = Duration::from_secs(20);
/// Pi ends a command at the time limit itself. This is for when it does not.
const OVERTIME: Duration = Duration::from_secs(5);

/// Runs one trial's agent, as `agent::run` does.
pub async fn run(kit: &Kit, job: Job<'_>, record: &mut (dyn FnMut(Step) + Send)) -> Outcome {
    let mut pilot = Pilot {
        job,
        channel: Channel::new(job.sandbox),
        trace: Trace::new(job, record),
        meter: Meter::new(job.limits),
        translator: Translator::new("student", FaultyCalls::Disarm),
        working_since: None,
        running: None,
    };
    let outcome = pilot.fly(kit).await.map_or_else(|outcome| *outcome, Outcome::from);
    pilot.channel.close().await;
    pilot.trace.end(outcome.ending);
    outcome
}

struct Pilot<'a, 'r> {
    job: Job<'a>,
    channel: Channel<'a>,
    trace: Trace<'a, 'r>,
    meter: Meter,
    translator: Translator,
    /// Since when Pi's work is uncharged. Its start-up, before the first reply, is never charged to the agent.
    working_since: Option<Instant>,
    /// The block that has control, and since when.
    running: Option<(String, Instant)>,
}

impl Pilot<'_, '_> {
    async fn fly(&mut self, kit: &Kit) -> Flow<Ending> {
        let setup = host::setup(self.job.harness, self.job.budget()).map_err(stop)?;
        self.channel.start(kit, self.job, setup).await.map_err(stop)?;
        let started = Instant::now();
        let mut answer = None;
        loop {
            for event in self.channel.exchange(answer.take()).await.map_err(stop)? {
                match event {
                    Event::Turn => {
                        self.charge_work();
                        self.meter.check().map_err(stop)?;
                        answer = Some(json!({}));
                    }
                    Event::Request { body } => answer = Some(self.answer(&body).await?),
                    Event::Done if self.meter.turns > 0 => return Ok(self.meter.natural_ending()),
                    Event::Done | Event::Gone => return Err(stop(self.explain_exit().await)),
                    other => self.note(other)?,
                }
            }
            self.check_clocks(started)?;
        }
    }

    fn note(&mut self, event: Event) -> Flow {
        match event {
            Event::Running { block } => self.running = block.map(|block| (block, Instant::now())),
            Event::Failed { error } => return Err(stop(Error::new(format!("Pi failed: {error}")))),
            Event::Block(Report::Fault(fault)) => return Err(stop(fault.classified())),
            Event::Block(Report::Abort) => return Err(stop(Ending::Aborted)),
            other => {
                // A command's time is the trial's to limit.
                if matches!(other, Event::Block(Report::Acted { action: Action::Exec, .. })) {
                    self.running = None;
                }
                self.trace.note(other, self.meter.turns).map_err(stop)?;
            }
        }
        Ok(())
    }

    fn charge_work(&mut self) {
        if let Some(since) = &mut self.working_since {
            self.meter.charge(std::mem::replace(since, Instant::now()).elapsed());
        }
    }

    async fn answer(&mut self, body: &str) -> Flow<Value> {
        self.charge_work();
        let unreadable =
            |refusal: Answer| stop(Error::new(format!("cannot read Pi's request: {}", refusal.body)));
        let mut chat = self.translator.read(body.as_bytes()).map_err(unreadable)?;
        self.trace.request(&mut chat.request);
        self.meter.bound(&mut chat.request);
        let reply = self.job.model.complete(&chat.request).await.map_err(stop)?;
        self.meter.charge_reply(&reply);
        let answer = self.translator.write(&chat, &reply);
        self.trace.reply(reply);
        self.working_since = Some(Instant::now());
        Ok(json!({
            "status": answer.status,
            "contentType": answer.content_type,
            "body": answer.body,
            "secondsLeft": self.meter.time_left().as_secs_f64(),
        }))
    }

    fn check_clocks(&self, started: Instant) -> Flow {
        match (&self.running, self.working_since) {
            (Some((block, since)), _) if since.elapsed() > BLOCK_TIME => {
                Err(stop(Fault::new(FaultKind::EndlessLoop, block, "it never returned")))
            }
            (_, Some(since)) if since.elapsed() > self.meter.time_left() + OVERTIME => {
                Err(stop(Ending::TimeLimit))
            }
            (_, None) if started.elapsed() > STARTUP_TIME => {
                Err(stop(Error::new(format!("Pi did not start within {} s", STARTUP_TIME.as_secs()))))
            }
            _ => Ok(()),
        }
    }

    /// Says whose doing it is that Pi ended before its work did.
    async fn explain_exit(&self) -> Outcome {
        let log = self.channel.close().await;
        match &self.running {
            Some((block, _))
                if log.contains("out of memory") || log.contains("Fatal JavaScript invalid size") =>
            {
                Fault::new(FaultKind::OutOfMemory, block, "Node ran out of memory").into()
            }
            Some((block, _)) => {
                Fault::new(FaultKind::EndlessLoop, block, "Pi ended while it waited for this block").into()
            }
            None if self.trace.has_made_calls() => Ending::KilledSandbox.into(),
            None => Error::new(format!("Pi ended early: {}", log.trim()))
                .hint("Pi needs an image with glibc 2.28 or later, of this machine's architecture")
                .into(),
        }
    }
}
