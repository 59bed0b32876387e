//! The library teacher: offers the untried stock block that best fits the symptoms.

use std::path::Path;

use super::{Evidence, Proposal};
use crate::error::{Context, Result};
use crate::files::read_text;
use crate::harness::{self, Phase};
use crate::trial::FailureMode;

pub struct Library {
    stock: Vec<(Proposal, Vec<FailureMode>)>,
}

/// The failure modes that a block names in its `targets` header.
pub fn targets(source: &str) -> Result<Vec<FailureMode>> {
    let names = harness::header(source, "targets").unwrap_or_default().split(',').map(str::trim);
    names.filter(|name| !name.is_empty()).map(|name| Ok(serde_json::from_value(name.into())?)).collect()
}

impl Library {
    /// Reads one phase's blocks. Each names the failure modes that it is for in its `targets` header.
    pub fn load(folder: &Path, phase: Phase) -> Result<Self> {
        let entries = std::fs::read_dir(folder)
            .context(format_args!("cannot read the stock blocks in {}", folder.display()))
            .hint("copy the folder from a project made by `evolve init`")?;
        let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "ts"));
        paths.sort();
        let mut stock = Vec::new();
        for path in paths {
            let source = read_text(&path)?;
            if harness::header(&source, "phase").map_or(Some(Phase::A), |declared| declared.parse().ok())
                != Some(phase)
            {
                continue;
            }
            let targets = targets(&source)
                .context(format_args!("the targets in {}", path.display()))
                .hint("correct the header")?;
            stock.push((
                Proposal::of_block(&path.file_name().unwrap_or_default().to_string_lossy(), &source),
                targets,
            ));
        }
        Ok(Self { stock })
    }

    pub fn untried(&self, tried: &impl Fn(&Proposal) -> bool) -> usize {
        self.stock.iter().filter(|(block, _)| !tried(block)).count()
    }

    /// A failure counts twice for a block that targets its primary mode, and a liftable label counts once more.
    pub fn offer(&self, evidence: &Evidence, tried: &impl Fn(&Proposal) -> bool) -> Option<Proposal> {
        let untried = self.stock.iter().filter(|(block, _)| !tried(block));
        let best = untried.min_by_key(|(_, targets)| {
            std::cmp::Reverse(
                evidence.showing(targets) + evidence.led_by(targets) + evidence.labelled(targets),
            )
        });
        best.map(|(block, _)| block.clone())
    }

    /// What the counts say about a block, in place of a teacher's prose.
    pub fn post_mortem(proposal: &Proposal, parent: Option<&Evidence>, child: &Evidence) -> String {
        let (acted, passes) = (child.acted(&proposal.path), child.passes());
        let mut text = format!("With this block, {} of {} Dev trials passed", passes.hits, passes.of);
        if let Some(parent) = parent.map(Evidence::passes) {
            text += &format!(", against {} of {} without it", parent.hits, parent.of);
        }
        if proposal.path.ends_with(".ts") {
            text += &format!(". It acted in {} of them", acted.hits);
        }
        text + ".\n"
    }
}
