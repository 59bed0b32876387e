//! Progress on stderr: a bar on a terminal, plain lines elsewhere, and a file for `evolve status`.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use serde::{Deserialize, Serialize};

use super::output::duration;
use crate::agent::Step;
use crate::format::printable;
use crate::model;
use crate::project::Project;
use crate::trial::Event;

const PLAIN_LINE_EVERY: Duration = Duration::from_secs(30);
const STATUS_FILE: &str = "progress.json";

#[derive(Default)]
pub struct Progress(Mutex<State>);

/// Where a running command stands.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Standing {
    pub pid: u32,
    pub stage: String,
    pub done: usize,
    /// The most trials that the stage can take.
    pub total: usize,
    pub seconds_left: Option<f64>,
}

#[derive(Default)]
struct State {
    standing: Standing,
    stage_start: Option<Instant>,
    run_in_stage: usize,
    turn: u32,
    bar: Option<ProgressBar>,
    download: Option<ProgressBar>,
    last_line: Option<Instant>,
    status_file: Option<PathBuf>,
}

impl Standing {
    pub fn read(project: &Project) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(project.archive_dir().join(STATUS_FILE)).ok()?).ok()
    }

    fn estimate(&self) -> String {
        self.seconds_left.map_or_default(|seconds| format!(", up to {} left", duration(seconds)))
    }
}

impl std::fmt::Display for Standing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.total {
            0 => write!(f, "{}", self.stage),
            total => write!(f, "{}: {}/{total}{}", self.stage, self.done, self.estimate()),
        }
    }
}

impl Progress {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("no holder panics")
    }

    pub fn publish_in(&self, project: &Project) {
        let mut state = self.state();
        state.status_file = Some(project.archive_dir().join(STATUS_FILE));
        state.standing =
            Standing { pid: std::process::id(), stage: "starting".into(), ..Standing::default() };
        state.publish();
    }

    /// Lifts the bar while something else is printed.
    pub fn aside<T>(&self, print: impl FnOnce() -> T) -> T {
        let bar = self.state().bar.clone();
        match bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    /// Lines that stay under the bar. Without a terminal, only `news` is printed.
    pub fn show_under(&self, lines: &str, news: &[String]) {
        match &self.state().bar {
            Some(bar) => {
                bar.set_style(style("{spinner} {prefix} {elapsed}\n{msg}"));
                bar.set_message(printable(lines));
            }
            None => news.iter().for_each(|text| line(text)),
        }
    }

    pub fn finish(&self) {
        self.state().bar.take().inspect(|bar| bar.finish_and_clear());
    }

    pub fn show(&self, event: Event) {
        match event {
            Event::Note(text) => self.aside(|| line(text)),
            Event::Model(model::Progress::Waiting { reason }) => {
                self.aside(|| line(&format!("Waiting: {reason}")))
            }
            Event::Model(model::Progress::PassedOver { reason }) => {
                self.aside(|| line(&format!("Going on with the other servers: {reason}")))
            }
            Event::Model(model::Progress::Download { file, done, total }) => {
                self.state().download(file, *done, *total)
            }
            Event::Stage { name, trials } => self.state().begin(name, trials),
            Event::Trial { trial, reused } => {
                if let Some(problem) = trial.problem.as_ref().filter(|_| !reused && trial.passed().is_none())
                {
                    self.aside(|| {
                        line(&format!(
                            "Trial {} is invalid after its retries, and is left out: {problem}",
                            trial.id
                        ))
                    });
                }
                self.state().advance(reused);
            }
            Event::Step { step: Step::Start { .. }, .. } => self.state().turn = 0,
            Event::Step { task, step: Step::Reply(_) } => self.state().reply(task),
            Event::Step { .. } => {}
        }
    }
}

impl State {
    fn begin(&mut self, name: &str, total: usize) {
        self.bar.take().inspect(|bar| bar.finish_and_clear());
        self.standing =
            Standing { pid: std::process::id(), stage: printable(name), done: 0, total, seconds_left: None };
        (self.stage_start, self.run_in_stage, self.last_line) =
            (Some(Instant::now()), 0, Some(Instant::now()));
        self.publish();
        if !std::io::stderr().is_terminal() {
            return line(&self.standing.to_string());
        }
        let template = if total == 0 {
            "{spinner} {prefix} {elapsed} {wide_msg}"
        } else {
            "{spinner} {prefix} [{bar:24}] {pos}/{len}{wide_msg}"
        };
        let bar = ProgressBar::new(total as u64)
            .with_style(style(template))
            .with_prefix(self.standing.stage.clone());
        bar.enable_steady_tick(Duration::from_millis(250));
        self.bar = Some(bar);
    }

    fn advance(&mut self, reused: bool) {
        let standing = &mut self.standing;
        standing.done += 1;
        standing.total = standing.total.max(standing.done);
        if let Some(start) = self.stage_start.filter(|_| !reused) {
            self.run_in_stage += 1;
            let pace = start.elapsed().as_secs_f64() / self.run_in_stage as f64;
            standing.seconds_left = Some(pace * (standing.total - standing.done) as f64);
            self.publish();
        }
        if let Some(bar) = &self.bar {
            bar.set_length(self.standing.total as u64);
            bar.set_position(self.standing.done as u64);
            bar.set_message(self.standing.estimate());
        } else if self.line_is_due() {
            line(&self.standing.to_string());
        }
    }

    fn reply(&mut self, task: &str) {
        self.turn += 1;
        if let Some(bar) = &self.bar {
            bar.set_message(format!("{}  {}, turn {}", self.standing.estimate(), printable(task), self.turn));
        }
    }

    fn download(&mut self, file: &str, done: u64, total: u64) {
        if !std::io::stderr().is_terminal() {
            if self.line_is_due() || done == total {
                line(&format!("Downloading {file}: {} of {} MB", done / 1_000_000, total / 1_000_000));
            }
            return;
        }
        let template = "Downloading {prefix} [{bar:24}] {bytes}/{total_bytes}, {eta} left";
        let bar = self.download.get_or_insert_with(|| {
            ProgressBar::new(total).with_style(style(template)).with_prefix(file.to_owned())
        });
        bar.set_position(done);
        self.download.take_if(|_| done == total).inspect(|bar| bar.finish_and_clear());
    }

    fn line_is_due(&mut self) -> bool {
        let due = self.last_line.is_none_or(|last| last.elapsed() >= PLAIN_LINE_EVERY);
        if due {
            self.last_line = Some(Instant::now());
        }
        due
    }

    /// Nothing depends on this file, so a failure to write it is ignored.
    fn publish(&self) {
        if let (Some(path), Ok(json)) = (&self.status_file, serde_json::to_vec(&self.standing)) {
            let staged = path.with_extension("new");
            drop(std::fs::write(&staged, json).and_then(|()| std::fs::rename(staged, path)));
        }
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a valid template").progress_chars("=> ")
}

/// A terminal that has gone away is no reason to stop a run.
fn line(text: &str) {
    drop(writeln!(std::io::stderr(), "{}", printable(text)));
}
