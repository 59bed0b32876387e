//! A user's own jobs, one JSON object to a line.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{PYTHON_IMAGE, Shelf, test_script, write};
use crate::digest;
use crate::error::{Context, Error, Result};
use crate::files::{clean_text, read_text};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Job {
    id: Option<String>,
    instruction: String,
    setup: Option<String>,
    check: String,
    solution: Option<String>,
    difficulty: Option<String>,
    category: Option<String>,
    image: Option<String>,
    timeout_sec: Option<f64>,
    network: bool,
}

pub fn import(file: &Path, shelf: &mut Shelf) -> Result<()> {
    let text = read_text(file)?;
    let records: Vec<(String, String)> = if text.trim_start().starts_with('[') {
        let jobs: Vec<Value> =
            serde_json::from_str(&text).context(file.display()).hint("correct the JSON")?;
        (1..).zip(jobs).map(|(number, job)| (format!("job {number}"), job.to_string())).collect()
    } else {
        let lines = (1..).zip(text.split(['\n', '\r']).map(|line| line.trim().trim_end_matches(',')));
        let lines = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with(['#', '/', '`']));
        lines.map(|(number, line)| (format!("line {number}"), line.to_owned())).collect()
    };
    for (place, record) in records {
        match Job::parse(&record) {
            Ok(job) => shelf.add(&job.id(), |dir| job.write(dir)),
            Err(error) => shelf.imported.refused.push((place, error)),
        }
    }
    Ok(())
}

impl Job {
    fn parse(line: &str) -> Result<Self> {
        let hint = r#"write each line like {"instruction": "...", "setup": "...", "check": "..."}"#;
        let job: Self = serde_json::from_str(line).map_err(|error| Error::from(error).hint(hint))?;
        if job.instruction.trim().is_empty() || job.check.trim().is_empty() {
            return Err(Error::new("a job needs an instruction and a check").hint(hint));
        }
        Ok(job)
    }

    /// One that is made up does not depend on the line's place, so adding lines renames nothing.
    fn id(&self) -> String {
        let content = format!("{:?}", (&self.instruction, &self.setup));
        self.id
            .as_ref()
            .map_or_else(|| format!("job-{}", digest::short(&digest::of(content))), |id| id.trim().into())
    }

    /// A job is a task of one step, since a step is what can have a setup script without an image build.
    fn write(&self, dir: &Path) -> Result<()> {
        let label = |given: &Option<String>| given.clone().unwrap_or("unknown".into());
        let mut manifest = json!({
            "schema_version": "1.4",
            "metadata": { "difficulty": label(&self.difficulty), "category": label(&self.category) },
            "environment": { "workdir": "/app", "network_mode": if self.network { "public" } else { "no-network" } },
            "steps": [{ "name": "job" }],
        });
        if let Some(seconds) = self.timeout_sec {
            manifest["agent"] = json!({ "timeout_sec": seconds });
        }
        match &self.image {
            Some(image) => manifest["environment"]["docker_image"] = json!(image),
            None => {
                write(&dir.join("environment/Dockerfile"), format!("FROM {PYTHON_IMAGE}\nWORKDIR /app\n"))?
            }
        }
        write(&dir.join("task.toml"), toml::to_string(&manifest)?)?;
        let step = dir.join("steps/job");
        let script = |text: &str| format!("#!/bin/bash\nset -e\n{}\n", clean_text(text));
        write(&step.join("instruction.md"), format!("{}\n", self.instruction.trim()))?;
        write(&step.join("tests/check.sh"), script(&self.check))?;
        write(&step.join("tests/test.sh"), test_script("bash /tests/check.sh"))?;
        if let Some(setup) = &self.setup {
            write(&step.join("workdir/setup.sh"), script(&format!("rm -- \"$0\"\n{setup}")))?;
        }
        self.solution.iter().try_for_each(|solution| write(&step.join("solution/solve.sh"), script(solution)))
    }
}
