//! A frozen harness as a folder of its own, with its evidence and what it was measured on.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{History, Named, Record};
use crate::agent::pi;
use crate::digest;
use crate::error::{Context, Error, Result};
use crate::files::read_text;
use crate::format::{Stored, now};
use crate::harness::{self, Phase};
use crate::project::{CONFIG_FILE, Config, Project};
use crate::split::Opening;
use crate::trial::Conditions;

pub(super) const EVIDENCE_FILE: &str = "evidence.json";
const SETTINGS_FILE: &str = "student.toml";

#[derive(Debug, Serialize, Deserialize)]
pub struct Export {
    pub name: String,
    pub harness: String,
    pub exported_at: String,
    pub extensions: BTreeMap<String, Extension>,
    /// The cycles that led to it. Their Val figures chose it, so they overstate it.
    pub selected_on_val: Vec<Record>,
    /// Present only if Test was opened for this very harness.
    pub test: Option<Opening>,
    /// The student, controller and limits of its latest trials; empty if it never ran.
    pub measured_under: Conditions,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Extension {
    pub phase: Phase,
    pub events: Vec<String>,
    pub powers: Vec<String>,
}

impl Stored for Export {
    const NAME: &'static str = "export";
    const VERSION: u32 = 1;
}

/// Writes the folder whole or not at all, and never into one that holds anything.
pub fn export(project: &Project, name: &str, destination: &Path) -> Result<Export> {
    if destination.read_dir().map_or(destination.exists(), |mut entries| entries.next().is_some()) {
        return Err(Error::new(format!("{} already exists", destination.display()))
            .hint("name a new or empty folder"));
    }
    let history = History::read(project)?;
    let named = history.resolve(name)?;
    let export = describe(project, &history, &named)?;
    let write = || -> Result<()> {
        let destination = std::path::absolute(destination)?;
        let beside = destination.parent().unwrap_or(&destination);
        std::fs::create_dir_all(beside)?;
        let staging = tempfile::Builder::new().prefix(".export").tempdir_in(beside)?;
        let folder = staging.path().join("export");
        std::fs::create_dir(&folder)?;
        named.harness.write_to(&folder)?;
        pi::equip(&named.harness, &folder)?;
        std::fs::write(folder.join(EVIDENCE_FILE), export.to_json())?;
        std::fs::write(folder.join(SETTINGS_FILE), settings(project, &export.measured_under)?)?;
        std::fs::write(folder.join("README.md"), readme(&export)?)?;
        Ok(std::fs::rename(folder, destination)?)
    };
    write().context(format_args!("cannot write {}", destination.display()))?;
    Ok(export)
}

/// The student and limits that an export was made with, or `None` for any other folder.
pub fn exported_config(folder: &Path) -> Result<Option<Config>> {
    let path = folder.join(SETTINGS_FILE);
    let Some(config) = path.exists().then(|| Config::load(&path)).transpose()? else { return Ok(None) };
    // An export may come from anyone, so it cannot open the sandbox or send a key to a server that it chose.
    let student = crate::model::ModelConfig { api_key_env: None, ..config.student };
    Ok(Some(Config { student, run: config.run, ..Config::default() }))
}

fn describe(project: &Project, history: &History, named: &Named) -> Result<Export> {
    let (harness, ledger) = (&named.harness, project.ledger()?);
    let mut extensions = BTreeMap::new();
    for path in harness.blocks().into_iter().filter(|path| path.ends_with(".ts")) {
        let info =
            harness::inspect(&path, &String::from_utf8_lossy(&harness.files()[&path])).map_err(|fault| {
                Error::new(format!("{} is not safe to export: {fault}", named.name)).hint("export `best`")
            })?;
        extensions.insert(path, Extension { phase: info.phase, events: info.events, powers: info.powers });
    }
    let mut selected_on_val: Vec<Record> = Vec::new();
    let mut next = history.entry(&named.name);
    while let Some(entry) = next {
        selected_on_val.insert(0, entry.record.clone());
        next = history.entry(&entry.record.parent);
    }
    let mut conditions = Vec::new();
    let mut seen = BTreeSet::new();
    for trial in
        ledger.trials_of(harness.digest())?.into_iter().rev().filter(|trial| trial.agent.uses_student())
    {
        if seen.insert(trial.key.conditions.clone()) {
            conditions.push(ledger.conditions(&trial.key.conditions)?);
        }
    }
    let latest = conditions.first().map(Conditions::student_digest);
    conditions.retain(|conditions| Some(conditions.student_digest()) == latest);
    Ok(Export {
        name: named.name.clone(),
        harness: harness.digest().to_owned(),
        exported_at: now(),
        extensions,
        selected_on_val,
        test: project
            .seal()?
            .and_then(|seal| seal.opening)
            .filter(|opening| opening.harness == harness.digest() && opening.result.is_some()),
        measured_under: Conditions::shared(conditions),
    })
}

fn settings(project: &Project, measured_under: &Conditions) -> Result<String> {
    let mut tables: toml::Table = read_text(&project.root.join(CONFIG_FILE))?.parse()?;
    tables.retain(|name, _| matches!(name, "student" | "run"));
    if let Some(student) = tables.get_mut("student").and_then(toml::Value::as_table_mut) {
        student.remove("api_key_env");
    }
    let split_above = measured_under.0.get("run.split_above").and_then(|most| most.parse::<i64>().ok());
    if let Some((run, most)) = tables.get_mut("run").and_then(toml::Value::as_table_mut).zip(split_above) {
        run.insert("split_above".into(), most.into());
    }
    Ok(format!("# Outside a project, `evolve solve` uses these settings with this harness.\n\n{tables}"))
}

fn readme(export: &Export) -> Result<String> {
    let mut text = format!("# Harness {} ({})\n\n", export.name, digest::short(&export.harness));
    text += "To use it on a copy of the current folder:\n\n    evolve solve --harness PATH/TO/THIS/FOLDER \"the job\"\n\n";
    text += pi::USAGE;
    text += "## Evidence\n\n";
    match export.test.as_ref().and_then(|opening| opening.result.as_ref()) {
        Some(result) => {
            writeln!(text, "Against bare on {} held-out Test tasks: {result}.", result.after.tasks)?
        }
        None => writeln!(text, "It has not been measured on held-out tasks.")?,
    }
    if !export.selected_on_val.is_empty() {
        text += "\nThese Val results selected it, so they overstate it:\n\n";
    }
    for record in &export.selected_on_val {
        let caveat = if record.test_held_out { "" } else { ", after Test was opened" };
        writeln!(
            text,
            "- {} {}{caveat}: {}",
            record.cycle,
            crate::format::label(&record.verdict),
            record.tally
        )?;
    }
    text += "\n## Extensions\n\n| File | Phase | Listens to | Powers |\n|---|---|---|---|\n";
    for (path, extension) in &export.extensions {
        writeln!(
            text,
            "| {path} | {} | {} | {} |",
            extension.phase,
            extension.events.join(", "),
            extension.powers.join(", ")
        )?;
    }
    text += "\n## Measured under\n\nA result holds for this student and controller, and may not carry over to others.\n\n";
    for (name, value) in &export.measured_under.0 {
        writeln!(text, "    {name} = {}", value.replace('\n', " "))?;
    }
    Ok(text)
}
