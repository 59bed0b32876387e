//! The system message, and the skills that it points to.

use crate::error::Error;
use crate::harness::Harness;
use crate::sandbox::{self, Role, Sandbox, SandboxError};

/// Where a harness's files go in the sandbox. It is outside the working directory, so no verifier sees them.
pub const HARNESS_DIR: &str = "/tmp/.harness";

const DEFAULT: &str = "You are an agent working in a Linux shell. Use the tools to do the task yourself. \
                       When the task is done, say so in one sentence.";

pub fn system(harness: &Harness, workdir: &str) -> String {
    system_after(if harness.text("SYSTEM.md").is_some() { "" } else { DEFAULT }, harness, workdir)
}

/// What varies from task to task comes last, so that the server can reuse its cache of the rest.
pub fn system_after(lead: &str, harness: &Harness, workdir: &str) -> String {
    let mut sections = vec![lead.to_owned()];
    sections.extend(harness.prompts().map(|(_, text)| text.trim().to_owned()));
    let skills = harness.skills();
    if !skills.is_empty() {
        let lines = skills
            .iter()
            .map(|it| format!("\n- {}: {} ({HARNESS_DIR}/{})", it.name, it.description, it.path));
        sections.push(format!(
            "When one of these skills fits the task, read its file first.{}",
            String::from_iter(lines)
        ));
    }
    sections.push(format!("The working directory is {workdir}."));
    sections.retain(|section| !section.is_empty());
    sections.join("\n\n")
}

pub async fn upload_skills(harness: &Harness, sandbox: &dyn Sandbox) -> Result<(), SandboxError> {
    let skills = harness.files().iter().filter(|(path, _)| path.starts_with("skills/"));
    upload_files(
        sandbox,
        HARNESS_DIR,
        skills.map(|(path, content)| (path.as_str(), content.as_slice())).collect(),
    )
    .await
}

pub async fn upload_files(
    sandbox: &dyn Sandbox,
    to: &str,
    files: Vec<(&str, &[u8])>,
) -> Result<(), SandboxError> {
    if files.is_empty() {
        return Ok(());
    }
    let mut archive = tar::Builder::new(Vec::new());
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(if content.starts_with(b"#!") { 0o755 } else { 0o644 });
        archive.append_data(&mut header, path, content).map_err(Error::from)?;
    }
    sandbox::upload(sandbox, Role::Agent, archive.into_inner().map_err(Error::from)?, to).await
}
