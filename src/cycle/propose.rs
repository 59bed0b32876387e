//! Getting one candidate from whichever teacher is in use, and its post-mortem.

use std::path::Path;

use super::dry_run::never_acts;
use super::screen::{Candidate, Screen};
use super::{History, Session};
use crate::digest::{self, Hasher};
use crate::error::Result;
use crate::harness::{Harness, Phase};
use crate::teacher::{Evidence, Library, Mark, Prompts, Proposal, Writer};
use crate::trial::Trial;

pub(super) enum Teacher {
    /// The user's own file, as the text of a reply.
    File(String),
    Library(Library),
    Writer(Writer),
}

pub(super) struct Proposed {
    pub candidate: Candidate,
    /// What was sent and received, by file name, for the archive.
    pub texts: Vec<(String, String)>,
}

impl Teacher {
    pub async fn choose(session: &Session, phase: Phase, block: Option<&Path>) -> Result<Self> {
        if let Some(file) = block {
            return Ok(Self::File(Proposal::reply_from_file(file)?));
        }
        let Session { project, runner, .. } = session;
        Ok(
            match Writer::connect(&project.config.teacher, project.private_dirs()?, runner.rig.events.clone())
                .await?
            {
                Some(writer) => Self::Writer(writer),
                None => Self::Library(Library::load(&project.stock_dir(), phase)?),
            },
        )
    }

    pub fn name(&self) -> String {
        match self {
            Self::File(_) => "file".to_owned(),
            Self::Library(_) => "library".to_owned(),
            Self::Writer(writer) => writer.name(),
        }
    }

    pub fn has_more(&self, history: &History, parent: &Harness) -> bool {
        !matches!(self, Self::Library(library) if library.untried(&tried(history, parent)) == 0)
    }

    /// `briefing` is the parent's Dev evidence and the brief made from it, which a file does without.
    pub async fn propose(
        &self,
        session: &Session,
        screen: &Screen<'_>,
        history: &History,
        (parent, dev): (&Harness, &[Trial]),
        briefing: Option<&(Evidence, String)>,
    ) -> Result<Proposed> {
        let mut texts: Vec<_> =
            briefing.iter().map(|(_, brief)| ("brief.md".to_owned(), brief.clone())).collect();
        let mut reply = match (self, briefing) {
            (Self::File(reply), _) => reply.clone(),
            (Self::Library(library), Some((evidence, _))) => {
                library.offer(evidence, &tried(history, parent)).expect("it has more").to_string()
            }
            (Self::Writer(writer), Some((_, brief))) => ask(session, writer, history, brief).await?,
            (_, None) => unreachable!("only a file needs no brief"),
        };
        let screened = async |reply: &str| -> Result<Candidate> {
            let mut candidate = screen.candidate(reply, parent).await?;
            // The user's own file may be meant for something that Dev does not show.
            if let (Some(child), None, Some(_)) = (&candidate.harness, &candidate.refusal, briefing) {
                candidate.refusal = never_acts(session, dev, parent, child).await?;
            }
            Ok(candidate)
        };
        let mut candidate = screened(&reply).await?;
        if let (Self::Writer(writer), Some((_, brief))) = (self, briefing) {
            let chances = session.project.config.teacher.corrections;
            for chance in 1..=chances {
                let Some(refusal) = &candidate.refusal else { break };
                session.runner.note(format!("The proposal goes back to the teacher: {}", refusal.detail));
                let prompt = Prompts::correction(brief, &reply, &refusal.detail, chances + 1 - chance);
                reply = ask(session, writer, history, &prompt).await?;
                texts.push((format!("correction-{chance}.md"), prompt));
                candidate = screened(&reply).await?;
            }
        }
        texts.push(("proposal.md".to_owned(), reply));
        Ok(Proposed { candidate, texts })
    }

    /// The verdict is already decided, so a teacher that fails here costs only the explanation.
    pub async fn post_mortem(
        &self,
        session: &Session,
        history: &History,
        prompts: &Prompts,
        review: Review<'_>,
    ) -> Vec<(String, String)> {
        let Review { proposal, mark, parent, child } = review;
        let mut texts = Vec::new();
        let mut text = Library::post_mortem(proposal, parent, child);
        if let (Self::Writer(writer), Some(parent)) = (self, parent) {
            let prompt = prompts.post_mortem(proposal, mark, parent, child);
            match ask(session, writer, history, &prompt).await {
                Ok(reply) => text = reply,
                Err(error) => session.runner.note(format!("No post-mortem from {error}")),
            }
            texts.push(("post-mortem-brief.md".to_owned(), prompt));
        }
        texts.push(("post-mortem.md".to_owned(), text));
        texts
    }
}

pub(super) struct Review<'a> {
    pub proposal: &'a Proposal,
    pub mark: Mark,
    pub parent: Option<&'a Evidence>,
    pub child: &'a Evidence,
}

fn tried<'a>(history: &'a History, parent: &'a Harness) -> impl Fn(&Proposal) -> bool + 'a {
    |block| {
        let digest = Some(digest::of(&block.content));
        parent.files().get(&block.path).is_some_and(|content| *content == block.content.as_bytes())
            || history.entries.iter().any(|entry| entry.record.block_digest == digest)
    }
}

async fn ask(session: &Session, writer: &Writer, history: &History, prompt: &str) -> Result<String> {
    ask_once(session, writer, &history.entries.len().to_le_bytes(), prompt).await
}

/// A reply is kept before it is used, so that no question is paid for twice on one `occasion`.
pub(super) async fn ask_once(
    session: &Session,
    writer: &Writer,
    occasion: &[u8],
    prompt: &str,
) -> Result<String> {
    let mut key = Hasher::default();
    key.add(occasion).add(writer.identity()).add(prompt);
    let (runner, name) = (&session.runner, format!("teacher reply {}", key.finish()));
    if let Some(reply) = runner.ledger.note(&name)? {
        return Ok(reply);
    }
    runner.allowance.check_interrupt()?;
    runner.stage(&format!("asking the teacher ({})", writer.name()), 0);
    let reply = writer.ask(prompt).await?;
    runner.ledger.set_note(&name, Some(&reply))?;
    Ok(reply)
}
