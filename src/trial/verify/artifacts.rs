//! Carries the agent's results to a separate verifier.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use tar::EntryType;

use super::failure;
use crate::sandbox::{Command, Role, Sandbox, SandboxError, normalize, quote};
use crate::task::Artifact;

const MAX_BYTES: usize = 1 << 30;

/// Each artifact goes to the path that it came from. Missing ones are passed over. Says what went wrong.
pub async fn carry(
    from: &dyn Sandbox,
    to: &dyn Sandbox,
    artifacts: &[Artifact],
) -> Result<Option<String>, SandboxError> {
    let always = Artifact { source: "/logs/artifacts".into(), ..Artifact::default() };
    for Artifact { source, exclude, .. } in [&always].into_iter().chain(artifacts) {
        let path = normalize(&Path::new(from.workdir()).join(source));
        let (Some(parent), Some(name)) = (path.parent(), path.file_name().map(Path::new)) else { continue };
        let [path, parent, word] = [&path, parent, name].map(|path| quote(&path.to_string_lossy()));
        let exclude: String =
            exclude.iter().map(|pattern| format!(" --exclude={}", quote(pattern))).collect();
        let pack = format!("[ ! -e {path} ] || tar -cf -{exclude} -C {parent} -- {word} 2>/dev/null");
        let pack = Command::housekeeping(Role::Root, pack);
        let packed =
            from.exec(Command { keep_bytes: MAX_BYTES, timeout: Duration::from_secs(600), ..pack }).await?;
        if packed.total_bytes == 0 {
            continue;
        } else if packed.total_bytes > MAX_BYTES as u64 {
            return Ok(Some(format!("the artifact {source} is larger than 1 GiB")));
        }
        let Ok(stdin) = keep_safe(&packed.bytes, name) else {
            return Ok(Some(format!("the artifact {source} could not be read")));
        };
        let unpack = format!(
            "set -e; shopt -s dotglob; [ ! -d {path} ] || rm -rf {path}/*; mkdir -p {parent}; tar -xof - -C {parent}"
        );
        let unpack = Command { stdin, ..Command::housekeeping(Role::Root, unpack) };
        if let Some(problem) = failure(to, &format!("copying {source}"), unpack).await? {
            return Ok(Some(problem));
        }
    }
    Ok(None)
}

/// The archive comes from the agent's sandbox, so only what stays under `root` is kept. A link that
/// left it could pass the verifier's own expected output off as the agent's.
fn keep_safe(tar: &[u8], root: &Path) -> std::io::Result<Vec<u8>> {
    let is_plain = |path: &Path| path.components().all(|part| matches!(part, Component::Normal(_)));
    let mut safe = tar::Builder::new(Vec::new());
    let mut links: Vec<PathBuf> = Vec::new();
    for entry in tar::Archive::new(tar).entries()? {
        let entry = entry?;
        let is_inside = |path: &Path| {
            is_plain(path) && path.starts_with(root) && !links.iter().any(|it| path.starts_with(it))
        };
        let path = entry.path()?.into_owned();
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        let climbs = target.components().take_while(|part| *part == Component::ParentDir).count();
        let descent: PathBuf =
            target.components().skip(climbs).filter(|it| *it != Component::CurDir).collect();
        let mut header = entry.header().clone();
        header.set_mode(header.mode()? & 0o777 | 0o444);
        match header.entry_type() {
            _ if !is_inside(&path) => {}
            EntryType::Regular | EntryType::Directory => safe.append_data(&mut header, &path, entry)?,
            EntryType::Link if is_inside(&target) => safe.append_link(&mut header, &path, &target)?,
            EntryType::Symlink if is_plain(&descent) && climbs + 2 <= path.components().count() => {
                safe.append_link(&mut header, &path, &target)?;
                links.push(path);
            }
            _ => {}
        }
    }
    safe.into_inner()
}
