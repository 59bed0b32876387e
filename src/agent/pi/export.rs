//! How Pi is given a harness, in a trial and in an export.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::error::Result;
use crate::harness::Harness;
use crate::sandbox::quote;

/// What an export's README says about the files that `equip` adds.
pub const USAGE: &str = "To use it in the Pi coding agent, from any folder and with any of Pi's options:\n\n    \
                         PATH/TO/THIS/FOLDER/run-pi --model PROVIDER/MODEL\n\n\
                         To score it with Harbor, follow the top of harbor_agent.py.\n\n";

/// Adds a launcher for Pi and an adapter for Harbor to the folder that holds `harness`.
pub fn equip(harness: &Harness, folder: &Path) -> Result<()> {
    let dir = r#""$here""#;
    let extensions = harness.extensions().map(|(path, _)| format!("-e {dir}/{}", quote(path)));
    let options: Vec<_> = options(harness, dir).into_iter().chain(extensions).collect();
    let launcher = format!(
        "#!/bin/sh\n\
         # Runs Pi with this harness. Each file is named, so none depends on the working directory or on trust in it.\n\
         here=$(dirname -- \"$(realpath -- \"$0\")\")\n\
         exec \"${{PI_PROGRAM:-pi}}\" \\\n  {} \\\n  \"$@\"\n",
        options.join(" \\\n  ")
    );
    std::fs::write(folder.join("run-pi"), launcher)?;
    std::fs::set_permissions(folder.join("run-pi"), PermissionsExt::from_mode(0o755))?;
    Ok(std::fs::write(folder.join("harbor_agent.py"), include_str!("harbor_agent.py"))?)
}

/// Pi's options for all of a harness but its extensions, as shell text. `dir` is a shell word.
pub(super) fn options(harness: &Harness, dir: &str) -> Vec<String> {
    let prompts = harness.prompts().map(|(path, _)| {
        let option = if path == "SYSTEM.md" { "--system-prompt" } else { "--append-system-prompt" };
        format!("{option} {dir}/{path}")
    });
    let skills = (!harness.skills().is_empty()).then(|| format!("--skill {dir}/skills"));
    ["--no-extensions --tools +grep,+find,+ls".into()].into_iter().chain(prompts).chain(skills).collect()
}
