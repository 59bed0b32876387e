//! The verifier's own folders: /tests and /logs/verifier.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::PathBuf;

use super::failure;
use crate::sandbox::{Command, Role, Sandbox, SandboxError};
use crate::task::Task;

/// Looks as the agent, whose view of these folders may be its own.
pub async fn tampered(sandbox: &dyn Sandbox, task: &Task) -> Result<bool, SandboxError> {
    let image_tests = sandbox.image_tests();
    let folders =
        task.environment.test_folders().iter().filter(|it| **it != "/tests" || image_tests.is_none());
    let folders: String = folders.map(|folder| format!(" {folder}")).collect();
    let script = format!(
        r#"shopt -s nullglob dotglob
        [ ! -L /logs ] || exit 3
        for folder in /logs/verifier{folders}; do
          [ -L $folder ] || {{ [ -e $folder ] && [ ! -d $folder ]; }} && exit 3
          for _ in $folder/*; do exit 3; done
        done"#
    );
    if sandbox.exec(Command::housekeeping(Role::Agent, script)).await?.exit_code == Some(3) {
        return Ok(true);
    }
    let Some(before) = image_tests else { return Ok(false) };
    let pack = Command::housekeeping(Role::Root, "tar -cf - -C /tests . 2>/dev/null");
    let now = sandbox.exec(Command { keep_bytes: before.len() * 2, ..pack }).await?;
    Ok(contents(&now.bytes).ok() != contents(before).ok())
}

fn contents(tar: &[u8]) -> std::io::Result<BTreeMap<PathBuf, Vec<u8>>> {
    let mut contents = BTreeMap::new();
    for entry in tar::Archive::new(tar).entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        entry.read_to_end(contents.entry(path).or_default())?;
    }
    Ok(contents)
}

/// Leaves nothing in these folders but what the image had there, and `tests`. Says what went wrong.
pub async fn renew(
    sandbox: &dyn Sandbox,
    task: &Task,
    tests: &[PathBuf],
) -> Result<Option<String>, SandboxError> {
    let folders = task.environment.test_folders();
    let copy: String = folders.iter().rev().skip(1).map(|other| format!("cp -a /tests/. {other}")).collect();
    let folders = folders.join(" ");
    // Folders are emptied rather than replaced, as they may be mounts. `tar -i` reads on past an archive's end.
    let script = format!(
        r#"set -e
        shopt -s nullglob dotglob
        for folder in /logs /logs/verifier {folders}; do
          [ -d $folder ] && [ ! -L $folder ] || {{ rm -f $folder; mkdir -m 777 $folder; }}
          [ $folder = /logs ] || {{ set -- $folder/*; [ $# = 0 ] || rm -rf "$@"; }}
        done
        tar -xof - -C /tests {}
        [ ! -f /tests/test.sh ] || [ -x /tests/test.sh ] || chmod +x /tests/test.sh
        {copy}"#,
        if sandbox.image_tests().is_some() { "-i" } else { "" }
    );
    let stdin = [sandbox.image_tests().unwrap_or_default(), &task.pack(tests)?].concat();
    failure(sandbox, "copying the tests", Command { stdin, ..Command::housekeeping(Role::Root, script) })
        .await
}
