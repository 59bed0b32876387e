//! Assisted triage: the teacher reads the failed Dev trials of the best harness, and labels each task.

use super::briefing::dev_specs;
use super::propose::ask_once;
use super::{History, Selection, Session, require_sound, seal};
use crate::error::{Error, Result};
use crate::teacher::{Label, Labels, Prompts, TriagePrompt, Writer};
use crate::trial::{Status, Trial};

/// The label of each Dev task that the best harness fails. The splits are sealed first, so no label can shape them.
pub async fn assisted_triage(session: &Session, selection: &Selection) -> Result<Vec<Label>> {
    let Session { project, runner, .. } = session;
    let prompt = TriagePrompt::load(&project.prompts_dir())?;
    let writer = Writer::connect(&project.config.teacher, project.private_dirs()?, runner.rig.events.clone());
    let writer = writer.await?.ok_or_else(|| {
        Error::new("the library teacher cannot read trials")
            .hint("set api under [teacher] to anthropic, openai or command, or leave out --assist")
    })?;
    let best = History::read(project)?.best()?;
    require_sound(&best).await?;
    let splits = seal(session, Some(selection)).await?.splits;
    let mut labels = Labels::read(&project.splits_dir(), &splits)?;
    let specs = dev_specs(project, runner, &splits, &best.harness)?;
    let trials = runner.run_stage(&format!("Dev evidence for {}", best.name), &specs).await?;
    if trials.iter().all(|trial| trial.status == Status::Invalid) {
        runner.require_valid(&trials)?;
    }

    let (mut found, digest) = (Vec::new(), best.harness.digest());
    for task in project.tasks_named(&splits.dev)? {
        let is_its = |trial: &&Trial| trial.key.task == task.id && trial.status != Status::Invalid;
        let trials: Vec<&Trial> = trials.iter().filter(is_its).collect();
        if trials.iter().all(|trial| trial.status == Status::Passed) {
            continue;
        }
        if !labels.of(&task.id).is_some_and(|label| label.holds_for(digest)) {
            let question = prompt.about(&task.instruction, &trials, &runner.ledger)?;
            let read = |reply: &str| Label::from_reply(reply, &task.id, &writer.name(), digest);
            match ask_until_readable(session, &writer, &question, read).await? {
                Ok(label) => labels.add(label)?,
                Err(problem) => runner.note(format!(
                    "The teacher's answer about {} cannot be read: {problem}. You can label it in {}.",
                    task.id,
                    labels.path.display()
                )),
            }
        }
        found.extend(labels.of(&task.id).cloned());
    }
    Ok(found)
}

async fn ask_until_readable(
    session: &Session,
    writer: &Writer,
    question: &str,
    read: impl Fn(&str) -> Result<Label, String>,
) -> Result<Result<Label, String>> {
    let ask = async |prompt: &str| ask_once(session, writer, b"triage", prompt).await;
    let mut reply = ask(question).await?;
    for chances_left in (1..=session.project.config.teacher.corrections).rev() {
        let Err(problem) = read(&reply) else { break };
        reply = ask(&Prompts::correction(question, &reply, &problem, chances_left)).await?;
    }
    Ok(read(&reply))
}
