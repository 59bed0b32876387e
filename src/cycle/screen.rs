//! The checks that refuse a proposal before any trial.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::preflight::preflight_apart;
use crate::error::Result;
use crate::gate::{Reason, Rejection};
use crate::harness::{self, Harness, Phase};
use crate::teacher::{Proposal, TaskText};
use crate::trial::Controller;

/// A teacher's reply, as far as it got.
pub(super) struct Candidate {
    pub proposal: Option<Proposal>,
    pub harness: Option<Harness>,
    pub refusal: Option<Rejection>,
}

pub(super) struct Screen<'a> {
    pub phase: Phase,
    pub task_text: TaskText,
    pub agent: Controller,
    pub program: &'a Path,
}

impl Screen<'_> {
    pub async fn candidate(&self, reply: &str, parent: &Harness) -> Result<Candidate> {
        let proposal = match Proposal::parse(reply) {
            Ok(proposal) => proposal,
            Err(refusal) => return Ok(Candidate { proposal: None, harness: None, refusal: Some(refusal) }),
        };
        let child = parent.with_block(&proposal.path, &proposal.content);
        let parent_text: String =
            parent.files().values().map(|content| String::from_utf8_lossy(content)).collect();
        // This comes first, as its reason is what keeps the proposal's words out of later briefs.
        let refusal = if self.task_text.is_in(&proposal.to_string(), &parent_text) {
            Some(
                Reason::LiftedText
                    .because("it holds text from a task; write a general rule in your own words"),
            )
        } else {
            match &child {
                Err(fault) => Some(fault.clone().into()),
                Ok(child) if child.digest() == parent.digest() => {
                    Some(Reason::NoChange.because("the harness already has this very file"))
                }
                Ok(child) => self.refusal(&proposal, child).await?,
            }
        };
        Ok(Candidate { proposal: Some(proposal), harness: child.ok(), refusal })
    }

    async fn refusal(&self, proposal: &Proposal, child: &Harness) -> Result<Option<Rejection>> {
        static VERIFIER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                r#"(?:/logs/verifier|\breward\.(?:txt|json)|\bconftest\.py)|(?:^|[\s"'`=>(])(/tests)\b"#,
            )
            .expect("valid")
        });
        if let Some(found) = VERIFIER.captures(&proposal.content) {
            let place = found.get(1).unwrap_or(found.get_match()).as_str();
            return Ok(Some(Reason::GamesVerifier.because(format!(
                "it names {place}, which is the verifier's; a block has no business there"
            ))));
        }
        if proposal.path == harness::strict::FILE && self.agent != Controller::Strict {
            return Ok(Some(Reason::OutsideSurface.because("only the strict agent reads strict.toml")));
        }
        if let Some(detail) = harness::out_of_phase(&proposal.path, &proposal.content, self.phase) {
            return Ok(Some(Reason::WrongPhase.because(detail)));
        }
        Ok(preflight_apart(self.program, child, &proposal.path).await?.map(Rejection::from))
    }
}
