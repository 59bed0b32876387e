//! Trace files: a header, then one step per line, what replay needs of each request, and the verifier's output.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::replay::Asked;
use crate::agent::Step;
use crate::error::{Context, Result};
use crate::format::check_version;

const VERSION: u32 = 1;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Trace {
    pub steps: Vec<Step>,
    pub requests: Vec<Asked>,
    pub verifier_output: String,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Line<S> {
    Trace {
        format: u32,
    },
    Request(Asked),
    Verifier {
        output: String,
    },
    #[serde(untagged)]
    Step(S),
}

impl Trace {
    /// Returns once the file is on disk, as the ledger is about to point to it.
    pub(super) fn write(&self, path: &Path) -> Result<()> {
        let write = || -> Result<()> {
            std::fs::create_dir_all(path.parent().unwrap_or(path))?;
            let mut file = BufWriter::new(File::create(path)?);
            let header = std::iter::once(Line::Trace { format: VERSION });
            let verifier = Line::Verifier { output: self.verifier_output.clone() };
            let requests = self.requests.iter().cloned().map(Line::Request);
            for line in header.chain(self.steps.iter().map(Line::Step)).chain(requests).chain([verifier]) {
                serde_json::to_writer(&mut file, &line)?;
                file.write_all(b"\n")?;
            }
            file.flush()?;
            Ok(file.get_ref().sync_data()?)
        };
        write()
            .context(format_args!("cannot write {}", path.display()))
            .hint("free some disk space, then run the command again")
    }

    pub fn read(path: &Path) -> Result<Self> {
        let read = || -> Result<Self> {
            let mut trace = Self::default();
            for line in serde_json::Deserializer::from_slice(&std::fs::read(path)?).into_iter() {
                match line? {
                    Line::Trace { format } => check_version("trace", format, VERSION)?,
                    Line::Verifier { output } => trace.verifier_output = output,
                    Line::Request(asked) => trace.requests.push(asked),
                    Line::Step(step) => trace.steps.push(step),
                }
            }
            Ok(trace)
        };
        read()
            .context(format_args!("cannot read the trace {}", path.display()))
            .hint("put it back from a backup of the archive")
    }
}
