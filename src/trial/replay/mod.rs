//! Replay: a child's trial is its parent's until the new block first acts. docs/replay.md has the argument.

mod player;
mod tape;
mod volatile;

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

pub(super) use player::{Played, Player};
pub use tape::Asked;

use super::{Cost, Ledger, Rig, Spec, Status, Trace, Trial};
use crate::agent::{DryRun, Parting, Step};
use crate::error::Result;
use crate::harness::Harness;
use crate::task::Task;

/// A task's outputs are trusted to repeat once this many whole trials have, and none has failed to.
const REPEATS_TO_TRUST: u32 = 3;

/// Asks for a trial to be replayed from the same attempt of another harness.
#[derive(Debug, Clone)]
pub struct Replaying {
    pub parent: Harness,
    /// Whether the change has been seen to act, in trials other than those to be replayed.
    pub known_to_act: bool,
}

impl Replaying {
    /// `None` where a block reads the clock or draws lots, as no record can say what it would do.
    pub fn new(parent: &Harness, child: &Harness) -> Option<Self> {
        static UNREPEATABLE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\b(?:new\s+Date|Date\s*[.(]|performance\.\w|Math\.random)").expect("valid")
        });
        let repeatable =
            !parent.extensions().chain(child.extensions()).any(|(_, source)| UNREPEATABLE.is_match(source));
        repeatable.then(|| Self { parent: parent.clone(), known_to_act: true })
    }
}

/// What a trial took over from its parent's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Replay {
    /// The parent's trial.
    pub of: String,
    /// How many of its replies were reused.
    pub replies: u32,
    /// Whether the student was asked for more.
    pub went_live: bool,
    /// Tool calls that were run again to bring a sandbox to the recorded state.
    pub tools: u32,
    /// The change never acted, so the result is the parent's and no verifier ran.
    pub tie: bool,
    /// The parent's status, where the gate must count that one. See [`Source::finish`].
    pub counts_as: Option<Status>,
    pub paid: Cost,
}

impl std::fmt::Display for Replay {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self { tie: true, of, .. } => write!(f, "the same as {of}"),
            Self { counts_as: Some(_), of, .. } => write!(f, "counted as {of}, as the block never acted"),
            Self { replies: 0, .. } => f.write_str("live"),
            Self { replies, of, .. } => write!(f, "{replies} replies from {of}"),
        }
    }
}

/// How often a task's outputs came out the same when its calls were run again.
#[derive(Default, Serialize, Deserialize)]
struct Steadiness {
    repeated: u32,
    drifted: u32,
}

/// The parent's trial, and what a dry run made of it.
pub(super) struct Source {
    trial: Trial,
    pub trace: Trace,
    parent: Harness,
    parting: Parting,
    /// Whether a dry run is taken at its word. This never depends on the trial in hand.
    trusted: bool,
}

impl Source {
    pub async fn new(
        rig: &Rig,
        ledger: &Ledger,
        spec: &Spec,
        replaying: &Replaying,
        trial: Trial,
    ) -> Result<Self> {
        let trace = Trace::read(&ledger.trace_path(&trial.id))?;
        let parting = parting(rig, &spec.task, &trace, &replaying.parent, &spec.harness).await?;
        let Steadiness { repeated, drifted } = ledger.note(&steadiness_note(&trial))?.unwrap_or_default();
        let trusted = !replaying.known_to_act || (repeated >= REPEATS_TO_TRUST && drifted == 0);
        Ok(Self { trial, trace, parent: replaying.parent.clone(), parting, trusted })
    }

    pub fn needs_no_sandbox(&self) -> bool {
        self.parting == Parting::Never && (self.trusted || tools_run(&self.trace.steps, u32::MAX) == 0)
    }

    /// Whether a trial that has run to its end like this is the parent's over again.
    pub fn is_tie(&self, played: Played) -> bool {
        self.parting == Parting::Never && !played.went_live
    }

    /// Gives `trial` the parent's result, and returns its trace.
    pub fn tie(&self, trial: &mut Trial, harness: &Harness) -> Trace {
        let mut blocks = self.trial.blocks.clone();
        harness.blocks().into_iter().for_each(|block| _ = blocks.entry(block).or_default());
        let replay = Replay {
            of: self.trial.id.clone(),
            replies: self.trace.steps.iter().filter_map(Step::reply).count() as u32,
            went_live: false,
            tools: 0,
            tie: true,
            counts_as: None,
            paid: Cost::default(),
        };
        let Trial { id, key, retry, started_at, .. } = trial.clone();
        *trial = Trial { id, key, retry, started_at, blocks, replay: Some(replay), ..self.trial.clone() };
        // The dry run loaded every block, or it would have parted at once.
        let mut trace = self.trace.clone();
        for step in trace.steps.iter_mut().filter(|step| matches!(step, Step::Loaded { .. })) {
            *step = Step::loaded(harness, harness.blocks());
        }
        trace
    }

    /// Completes the record of a trial that was replayed in a sandbox.
    ///
    /// A trusted dry run keeps the parent's result wherever the change is idle in the parent's trial. If outputs
    /// drift, the other trials are drawn anew, and that alone would favour the child. So its result is also set
    /// aside wherever the change is idle in its own trial, which treats both sides alike.
    pub async fn finish(
        &self,
        (rig, ledger): (&Rig, &Ledger),
        spec: &Spec,
        played: Played,
        (trial, trace): (&mut Trial, &mut Trace),
    ) -> Result<()> {
        let Played { reused, went_live, paid } = played;
        let (tools, is_valid) = (tools_run(&trace.steps, reused), trial.status != Status::Invalid);
        let paid = Cost { usage: paid.usage, timing: paid.timing, ..trial.cost };
        let tie = is_valid && self.is_tie(played);
        let drifted = went_live
            && match self.parting {
                Parting::Never => true,
                Parting::After { replies } => (reused as usize) < replies,
                Parting::Unknown => false,
            };
        if tie || drifted {
            let name = steadiness_note(trial);
            let mut steadiness: Steadiness = ledger.note(&name)?.unwrap_or_default();
            *(if tie { &mut steadiness.repeated } else { &mut steadiness.drifted }) += 1;
            ledger.set_note(&name, Some(&steadiness))?;
        }
        if tie {
            *trace = self.tie(trial, &spec.harness);
        }
        let set_aside = self.trusted
            && went_live
            && is_valid
            && parting(rig, &spec.task, trace, &spec.harness, &self.parent).await? == Parting::Never;
        let (of, counts_as) = (self.trial.id.clone(), set_aside.then_some(self.trial.status));
        trial.replay = Some(Replay { of, replies: reused, went_live, tools, tie, counts_as, paid });
        Ok(())
    }
}

/// Where `other` would first leave a trial that was recorded under `recorder`.
pub async fn parting(
    rig: &Rig,
    task: &Task,
    trace: &Trace,
    recorder: &Harness,
    other: &Harness,
) -> Result<Parting> {
    if trace.steps.iter().any(|step| matches!(step, Step::Plan(_))) {
        // Strict mode also acts on files and checks, which a dry run does not have.
        return Ok(Parting::Unknown);
    }
    let student = rig.student().await?.profile();
    let runs = trace.steps.split_inclusive(|step| matches!(step, Step::End { .. }));
    let mut earlier = 0;
    for (steps, task) in runs.zip(task.steps()) {
        match (DryRun { steps, student, limits: rig.limits(task.agent_timeout) })
            .parting(recorder, other)
            .await
        {
            Parting::Never => earlier += steps.iter().filter_map(Step::reply).count(),
            Parting::After { replies } => return Ok(Parting::After { replies: earlier + replies }),
            Parting::Unknown => return Ok(Parting::Unknown),
        }
    }
    Ok(if trace.steps.is_empty() { Parting::Unknown } else { Parting::Never })
}

fn steadiness_note(trial: &Trial) -> String {
    format!("steadiness of {}", trial.key.task_digest)
}

/// The calls that ran for the first `replies` replies.
fn tools_run(steps: &[Step], replies: u32) -> u32 {
    let mut seen = 0;
    let within = steps.iter().take_while(|step| {
        seen += u32::from(step.reply().is_some());
        seen <= replies
    });
    within.filter(|step| matches!(step, Step::Tool { blocked_by: None, .. })).count() as u32
}
