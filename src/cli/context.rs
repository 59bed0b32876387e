//! What every command is given: the project, the output, and the options that several share.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::signal::unix::{SignalKind, signal};

use super::output::{Output, duration};
use super::progress::Progress;
use crate::cycle::{Selection, Session};
use crate::error::{Error, Result};
use crate::project::Project;
use crate::trial::race::MOST_RACERS;
use crate::trial::{Allowance, Budget, Event, Events, Quote};

const EXIT_INTERRUPTED: i32 = 130;

pub struct Context {
    pub out: Output,
    pub progress: Arc<Progress>,
}

/// Options of the commands that use student time.
#[derive(clap::Args, Default)]
pub struct Spending {
    /// Stop cleanly after this many trials (200) or this much time (8h, 90m), keeping everything
    #[arg(long)]
    budget: Option<Budget>,
    /// Go ahead with work that is estimated at over an hour
    #[arg(long, short)]
    yes: bool,
}

/// Options of the commands that may run the triage.
#[derive(clap::Args)]
pub struct Selecting {
    /// Work on the tasks listed in NAME.txt in the tasks folder, such as quick
    #[arg(long, value_name = "NAME")]
    subset: Option<String>,
    /// Your own buckets: lines of a task id and learnable, floor, saturated or invalid
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
}

pub fn racers() -> clap::builder::RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(1..=i64::from(MOST_RACERS))
}

impl From<Selecting> for Selection {
    fn from(Selecting { subset, labels }: Selecting) -> Self {
        Self { subset, labels }
    }
}

impl Context {
    pub fn new(json: bool) -> Self {
        let progress = Arc::new(Progress::default());
        Self { out: Output { json, progress: progress.clone() }, progress }
    }

    pub fn project(&self) -> Result<Project> {
        Project::find(Path::new("."))
    }

    pub fn events(&self) -> Events {
        let progress = self.progress.clone();
        Arc::new(move |event| progress.show(event))
    }

    pub fn session(&self, spending: &Spending) -> Result<Session> {
        self.session_with(spending, self.events())
    }

    pub fn session_with(&self, spending: &Spending, events: Events) -> Result<Session> {
        let (progress, yes) = (self.progress.clone(), spending.yes);
        let confirm = Box::new(move |quote| progress.aside(|| confirm(quote, yes)));
        let session = Session::open(
            self.project()?,
            Allowance::new(spending.budget, confirm, self.watch_interrupts()?),
            events,
        )?;
        self.progress.publish_in(&session.project);
        Ok(session)
    }

    /// One Ctrl-C lets the trials in flight finish, as each may have cost half an hour. A second ends at once.
    fn watch_interrupts(&self) -> Result<Arc<AtomicBool>> {
        let (interrupted, progress) = (Arc::<AtomicBool>::default(), self.progress.clone());
        let (flag, mut interrupts) = (interrupted.clone(), signal(SignalKind::interrupt())?);
        tokio::spawn(async move {
            interrupts.recv().await;
            flag.store(true, Ordering::Relaxed);
            progress.show(Event::Note("Stopping after the trials in flight. Ctrl-C again gives them up."));
            interrupts.recv().await;
            std::process::exit(EXIT_INTERRUPTED);
        });
        Ok(interrupted)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.progress.finish();
    }
}

fn confirm(quote: Quote, yes: bool) -> Result<()> {
    let cost = format!("about {} trials and {}", quote.trials, duration(quote.seconds));
    if yes {
        eprintln!("This will take {cost}.");
        return Ok(());
    }
    if std::io::stdin().is_terminal() {
        eprint!("This will take {cost}. Go ahead? [y/N] ");
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer)?;
        if matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
            return Ok(());
        }
    }
    Err(Error::new(format!("this would take {cost}"))
        .hint("add --yes to go ahead, with --budget to cap it; finished trials are kept"))
}
