//! The state of one run. It changes only by an entry in the log.

use super::Options;
use super::check::Check;
use super::log::{Cause, Changes, Entry, Files, Refusal};
use super::record::Record;
use super::store::Store;
use super::tree::Tree;
use super::workspace::{Workspace, changes};
use crate::agent::job::{Flow, stop};
use crate::agent::session::Session;
use crate::agent::tools::Tools;
use crate::agent::{Step, prompt};
use crate::harness::strict::Settings;

pub struct Engine<'s, 'a, 'r> {
    pub session: &'s mut Session<'a, 'r>,
    pub settings: Settings,
    pub oracle: Option<Check>,
    pub split_above: Option<u32>,
    pub tree: Tree,
    pub record: Record,
    pub workspace: Workspace<'a>,
    unsaved: Vec<Entry>,
}

impl<'s, 'a, 'r> Engine<'s, 'a, 'r> {
    /// Loads the harness, and takes up the journal if there is one.
    pub async fn start(session: &'s mut Session<'a, 'r>, options: Options<'_>) -> Flow<Self> {
        let job = session.job;
        session.request.tools.extend(Tools::strict_specs());
        session.request.terse = true;
        session.load().await?;
        let settings = Settings::of(job.harness).map_err(stop)?;
        let (store, logged) =
            options.journal.map_or(Ok(Default::default()), Store::with_journal).map_err(stop)?;

        let added = session.request.tools.iter().filter(|tool| session.block_tools.contains_key(&tool.name));
        let added = added.map(|tool| format!("\nAlso {}", crate::model::text_tools::describe(tool)));
        let lead = settings.system.clone() + &String::from_iter(added);
        let system = prompt::system_after(&lead, job.harness, job.sandbox.workdir());
        let opening = session.open(system).await?;
        session.steering.extend(opening.added);
        session.emit("agent_start", serde_json::json!({})).await?;

        let mut engine = Self {
            session,
            settings,
            oracle: options.oracle.map(|command| Check::Runs(command.to_owned())),
            split_above: options.split_above,
            tree: Tree::default(),
            record: Record::default(),
            workspace: Workspace::new(job.sandbox, store),
            unsaved: Vec::new(),
        };
        let found = engine.workspace.scan().await.map_err(stop)?;
        engine.workspace.store.skip_saving();
        if logged.is_empty() {
            engine.log(Entry::Began { task: opening.instruction });
            engine.log(Entry::Changed { cause: Cause::Start, changes: changes(&Files::new(), &found) });
        } else {
            logged.into_iter().for_each(|entry| engine.apply(entry));
            engine.workspace.put(&changes(&found, &engine.record.files)).await.map_err(stop)?;
            engine.rescan(Cause::Restore).await?;
        }
        Ok(engine)
    }

    pub fn log(&mut self, entry: Entry) {
        self.unsaved.push(entry.clone());
        self.apply(entry);
    }

    fn apply(&mut self, entry: Entry) {
        self.tree.apply(&entry);
        self.record.apply(&entry);
        (self.session.record)(Step::Plan(entry));
    }

    pub fn refuse(&mut self, node: usize, refusal: Refusal, why: impl Into<String>) {
        self.log(Entry::Refused { node, refusal, why: why.into() });
    }

    /// What is logged up to here is never done again.
    pub fn save(&mut self) -> Flow {
        self.workspace.store.save(std::mem::take(&mut self.unsaved)).map_err(stop)
    }

    /// Logs how the files have changed.
    pub async fn rescan(&mut self, cause: Cause) -> Flow<Changes> {
        let changes = changes(&self.record.files, &self.workspace.scan().await.map_err(stop)?);
        if !changes.is_empty() {
            self.log(Entry::Changed { cause, changes: changes.clone() });
        }
        Ok(changes)
    }

    pub async fn restore(&mut self, state: &Files) -> Flow {
        self.put(&changes(&self.record.files, state), Cause::Restore).await
    }

    pub async fn put(&mut self, changes: &Changes, cause: Cause) -> Flow {
        if !changes.is_empty() {
            self.workspace.put(changes).await.map_err(stop)?;
            self.rescan(cause).await?;
        }
        Ok(())
    }
}
