//! Reads the sandbox's working directory into the store, and puts an earlier state back.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use super::log::{Changes, File, FileKind, Files};
use super::store::Store;
use crate::error::Error;
use crate::sandbox::{Command, Output, Role, Sandbox, SandboxError, quote};

const MAX_PATHS: usize = 50_000;
const MAX_FILE_BYTES: u64 = 32 << 20;
const MAX_STORE_BYTES: u64 = 512 << 20;
/// A tar archive's headers and padding for one file, with a long name.
const ENTRY_BYTES: usize = 8192;

pub struct Workspace<'a> {
    sandbox: &'a dyn Sandbox,
    pub store: Store,
    /// What each path's size and times were when it was last read.
    seen: HashMap<String, (String, File)>,
    /// With a part of the listing missing, no state can be put back.
    is_whole: bool,
}

impl<'a> Workspace<'a> {
    pub fn new(sandbox: &'a dyn Sandbox, store: Store) -> Self {
        Self { sandbox, store, seen: HashMap::new(), is_whole: true }
    }

    /// The files as they are now. Only those whose size or times have changed are read.
    pub async fn scan(&mut self) -> Result<Files, SandboxError> {
        let script = format!(
            r"find . -xdev -mindepth 1 -printf '%y %m %s %T@/%C@/%i %P\0' 2>/dev/null | head -zn {MAX_PATHS}"
        );
        let listing = self.run(script, Vec::new(), MAX_PATHS * ENTRY_BYTES).await?.bytes;
        self.is_whole &= listing.iter().filter(|&&byte| byte == 0).count() < MAX_PATHS;
        let (mut now, mut wanted, mut bytes) = (HashMap::new(), Vec::new(), 0);
        for line in listing.split(|&byte| byte == 0).filter_map(|line| str::from_utf8(line).ok()) {
            let [kind @ ("d" | "l" | "f"), mode, size, times, path] = Vec::from_iter(line.splitn(5, ' '))[..]
            else {
                continue;
            };
            let stamp = format!("{kind}{mode} {size} {times}");
            let known = self.seen.remove(path).filter(|(was, _)| *was == stamp);
            let (mode, size) = (u32::from_str_radix(mode, 8).unwrap_or(0), size.parse().unwrap_or(u64::MAX));
            let file = match (known, kind) {
                (Some((_, file)), _) => file,
                (None, "d") => File { kind: FileKind::Folder, mode, id: String::new() },
                (None, _) => {
                    if size <= MAX_FILE_BYTES && self.store.bytes + bytes + size <= MAX_STORE_BYTES {
                        bytes += size;
                        wanted.push(path);
                    }
                    File { kind: FileKind::Binary, mode, id: stamp.clone() }
                }
            };
            now.insert(path.to_owned(), (stamp, file));
        }
        self.seen = now;
        self.fetch(&wanted, bytes as usize).await?;
        Ok(self.seen.iter().map(|(path, (_, file))| (path.clone(), file.clone())).collect())
    }

    async fn fetch(&mut self, paths: &[&str], bytes: usize) -> Result<(), SandboxError> {
        if paths.is_empty() {
            return Ok(());
        }
        let script = "tar -cf - --hard-dereference --no-recursion --null -T - 2>/dev/null";
        let room = 2 * bytes + (paths.len() + 2) * ENTRY_BYTES;
        let tar = self.run(script.into(), listed(paths.iter().copied()), room).await?.bytes;
        // What cannot be read stays known by its size and times.
        for mut entry in
            tar::Archive::new(tar.as_slice()).entries().map_err(Error::from)?.map_while(Result::ok)
        {
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let Some((_, file)) = self.seen.get_mut(name.trim_prefix("./")) else {
                continue;
            };
            let mut content = Vec::new();
            if let Some(target) = entry.link_name_bytes() {
                (file.kind, content) = (FileKind::Link, target.into_owned());
            } else if entry.read_to_end(&mut content).is_err() {
                break;
            } else if !content.contains(&0) && str::from_utf8(&content).is_ok() {
                file.kind = FileKind::Text;
            }
            file.id = self.store.add(content);
        }
        Ok(())
    }

    /// Makes these changes, except to files whose content was not kept.
    pub async fn put(&mut self, changes: &Changes) -> Result<(), SandboxError> {
        let content = |file: &File| {
            if file.kind == FileKind::Folder { Some(&[][..]) } else { self.store.get(&file.id) }
        };
        let (mut tar, mut doomed) = (tar::Builder::new(Vec::new()), Vec::new());
        for (path, file) in changes.iter().filter(|_| self.is_whole) {
            let Some(file) = file else {
                doomed.push(path.as_str());
                continue;
            };
            let Some(content) = content(file) else { continue };
            let is_folder = self.seen.get(path).is_some_and(|(_, now)| now.kind == FileKind::Folder);
            doomed.extend((is_folder != (file.kind == FileKind::Folder)).then_some(path.as_str()));
            append(&mut tar, path, file, content).map_err(Error::from)?;
        }
        self.run("xargs -0r rm -rf --".into(), listed(doomed.into_iter()), 0).await?;
        // With today's time, so that `make` sees the change.
        self.run("tar -xmpof -".into(), tar.into_inner().map_err(Error::from)?, 0).await.map(drop)
    }

    pub fn text(&self, file: &File) -> Option<&str> {
        str::from_utf8(self.store.get(&file.id).filter(|_| file.kind == FileKind::Text)?).ok()
    }

    async fn run(&self, script: String, stdin: Vec<u8>, keep_bytes: usize) -> Result<Output, SandboxError> {
        // A working directory that is gone leaves a command in /, which must be neither read nor changed.
        let script = format!("[ . -ef {} ] || exit; {script}", quote(self.sandbox.workdir()));
        let timeout = Duration::from_secs(600);
        self.sandbox
            .exec(Command { stdin, keep_bytes, timeout, ..Command::housekeeping(Role::Agent, script) })
            .await
    }
}

fn listed<'p>(paths: impl Iterator<Item = &'p str>) -> Vec<u8> {
    paths.flat_map(|path| format!("./{path}\0").into_bytes()).collect()
}

fn append(tar: &mut tar::Builder<Vec<u8>>, path: &str, file: &File, content: &[u8]) -> std::io::Result<()> {
    let mut header = tar::Header::new_gnu();
    header.set_mode(file.mode);
    header.set_size(if file.kind == FileKind::Link { 0 } else { content.len() as u64 });
    header.set_entry_type(match file.kind {
        FileKind::Folder => tar::EntryType::Directory,
        FileKind::Link => tar::EntryType::Symlink,
        FileKind::Text | FileKind::Binary => tar::EntryType::Regular,
    });
    match file.kind {
        FileKind::Link => tar.append_link(&mut header, path, std::ffi::OsStr::from_bytes(content)),
        _ => tar.append_data(&mut header, path, content),
    }
}

pub fn changes(from: &Files, to: &Files) -> Changes {
    let gone = from.keys().filter(|path| !to.contains_key(*path)).map(|path| (path.clone(), None));
    let new = to.iter().filter(|(path, file)| from.get(*path) != Some(file));
    BTreeMap::from_iter(gone.chain(new.map(|(path, file)| (path.clone(), Some(file.clone())))))
}

/// Git's own files are kept and put back like any other, but never shown or built from.
pub fn is_visible(path: &str) -> bool {
    !path.split('/').any(|part| matches!(part, ".git" | "__pycache__" | "node_modules"))
}

/// Whether the text has this path as a word of its own.
pub fn names(text: &str, path: &str) -> bool {
    let is_part = |c: char| c.is_alphanumeric() || "_-".contains(c);
    text.match_indices(path).any(|(at, _)| {
        let mut after = text[at + path.len()..].chars();
        let goes_on =
            after.next().is_some_and(|c| is_part(c) || c == '.' && after.next().is_some_and(is_part));
        !goes_on && !text[..at].ends_with(|c| is_part(c) || c == '.')
    })
}
