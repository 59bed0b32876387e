//! A harness as a set of files, and its identity.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use walkdir::WalkDir;

use super::{Fault, FaultKind, strict};
use crate::digest::Hasher;
use crate::error::{Context, Error, Result};
use crate::files::{clean_text, write_atomic};

pub const MAX_BLOCK_BYTES: usize = 32 << 10;
const MAX_HARNESS_BYTES: u64 = 64 << 20;
const PROMPTS: [&str; 2] = ["SYSTEM.md", "AGENTS.md"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Harness {
    files: Arc<BTreeMap<String, Vec<u8>>>,
    digest: String,
}

/// What the system prompt says about a skill.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Skill {
    pub name: String,
    pub description: String,
    /// The path of its `SKILL.md` within the harness.
    pub path: String,
}

impl Harness {
    /// The agent with no harness.
    pub fn bare() -> Self {
        Self::new(BTreeMap::new())
    }

    pub fn load(dir: &Path) -> Result<Self> {
        let doing = || format!("cannot load the harness in {}", dir.display());
        if !dir.is_dir() {
            return Err(Error::new(format!("{}: it is not a folder", doing()))
                .hint("name a folder that holds AGENTS.md, SYSTEM.md, extensions/ or skills/"));
        }
        let relative = |path: &Path| path.strip_prefix(dir).unwrap_or(path).to_string_lossy().into_owned();
        let mut files = BTreeMap::new();
        let mut bytes = 0;
        let walk = WalkDir::new(dir).min_depth(1).follow_links(true).into_iter().filter_entry(|entry| {
            let path = relative(entry.path());
            path == "extensions" || path == "skills" || belongs(&path)
        });
        for entry in walk {
            let entry = entry.context(doing())?;
            if entry.file_type().is_file() {
                bytes += entry.metadata().context(doing())?.len();
                if bytes > MAX_HARNESS_BYTES {
                    return Err(Error::new(format!(
                        "{}: it is over {} MiB",
                        doing(),
                        MAX_HARNESS_BYTES >> 20
                    ))
                    .hint("move large files out of skills/"));
                }
                files.insert(relative(entry.path()), std::fs::read(entry.path()).context(doing())?);
            }
        }
        Self::from_files(files).context(doing())
    }

    /// Keeps the files that belong to a harness, with their line ends normalised.
    pub fn from_files(mut files: BTreeMap<String, Vec<u8>>) -> Result<Self> {
        files.retain(|path, _| belongs(path));
        for (path, content) in &mut files {
            match str::from_utf8(content) {
                Ok(text) if !text.contains('\0') => *content = clean_text(text).into_bytes(),
                _ if is_skill(path) => {}
                _ => return Err(Error::new(format!("{path} is not text")).hint("save the file as UTF-8")),
            }
        }
        Ok(Self::new(files))
    }

    fn new(files: BTreeMap<String, Vec<u8>>) -> Self {
        Self { digest: digest(files.iter()), files: Arc::new(files) }
    }

    pub fn files(&self) -> &BTreeMap<String, Vec<u8>> {
        &self.files
    }

    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// The identity of the harness that is in force when only `blocks` have loaded.
    pub fn digest_with_only(&self, blocks: &[String]) -> String {
        if blocks == self.blocks() {
            return self.digest.clone();
        }
        digest(
            self.files
                .iter()
                .filter(|(path, _)| is_skill(path) || *path == strict::FILE || blocks.contains(path)),
        )
    }

    /// The paths of the surface, in load order.
    pub fn blocks(&self) -> Vec<String> {
        self.prompts().chain(self.extensions()).map(|(path, _)| path.to_owned()).collect()
    }

    /// The path and text of `SYSTEM.md` and `AGENTS.md`, where present.
    pub fn prompts(&self) -> impl Iterator<Item = (&str, &str)> {
        PROMPTS.into_iter().filter_map(|path| Some((path, self.text(path)?)))
    }

    /// The path and source of each extension, in load order.
    pub fn extensions(&self) -> impl Iterator<Item = (&str, &str)> {
        let paths = self.files.keys().filter(|path| extension_name(path).is_some());
        paths.filter_map(|path| Some((path.as_str(), self.text(path)?)))
    }

    pub fn text(&self, path: &str) -> Option<&str> {
        str::from_utf8(self.files.get(path)?).ok()
    }

    /// As in Pi, a skill with no description is not offered.
    pub fn skills(&self) -> Vec<Skill> {
        let skill = |path: &String| {
            let folder = path.strip_suffix("/SKILL.md")?.rsplit('/').next()?;
            let (yaml, _) = self.text(path)?.trim_start().strip_prefix("---")?.split_once("\n---")?;
            let FrontMatter { name, description } = serde_saphyr::from_str(yaml).ok()?;
            let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
            let name = name.unwrap_or_else(|| folder.into());
            (!description.is_empty()).then(|| Skill { name, description, path: path.clone() })
        };
        self.files.keys().filter_map(skill).collect()
    }

    /// This harness with one file of its surface added or replaced.
    pub fn with_block(&self, path: &str, content: &str) -> Result<Self, Fault> {
        let plain = |name: &str| {
            name.len() <= 100 && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        if !PROMPTS.contains(&path) && path != strict::FILE && !extension_name(path).is_some_and(plain) {
            let detail = "the path is outside the surface; write SYSTEM.md, AGENTS.md or extensions/NAME.ts, \
                          with only letters, digits, `-` and `_` in NAME";
            return Err(Fault::new(FaultKind::OutsideSurface, path, detail));
        }
        let content = clean_text(content);
        check_size(path, &content)?;
        if content.contains('\0') {
            return Err(Fault::new(FaultKind::SyntaxError, path, "it holds a NUL byte; write plain text"));
        }
        let mut files = BTreeMap::clone(&self.files);
        files.insert(path.into(), content.into_bytes());
        Ok(Self::new(files))
    }

    pub fn write_to(&self, dir: &Path) -> Result<()> {
        std::fs::create_dir_all(dir).context(format_args!("cannot create {}", dir.display()))?;
        self.files.iter().try_for_each(|(path, content)| write_atomic(&dir.join(path), content))
    }
}

pub(super) fn check_size(path: &str, content: &str) -> Result<(), Fault> {
    if content.len() <= MAX_BLOCK_BYTES {
        return Ok(());
    }
    let detail = format!("it has {} bytes; shorten it to {MAX_BLOCK_BYTES} at most", content.len());
    Err(Fault::new(FaultKind::TooLarge, path, detail))
}

fn digest<'a>(files: impl Iterator<Item = (&'a String, &'a Vec<u8>)>) -> String {
    let mut hasher = Hasher::default();
    for (path, content) in files {
        hasher.add(path).add(content);
    }
    hasher.finish()
}

fn belongs(path: &str) -> bool {
    PROMPTS.contains(&path) || path == strict::FILE || extension_name(path).is_some() || is_skill(path)
}

/// Leaving out hidden files also leaves out `..`.
fn is_skill(path: &str) -> bool {
    let visible = |part: &str| !part.is_empty() && !part.starts_with('.');
    path.strip_prefix("skills/").is_some_and(|rest| rest.split('/').all(visible))
}

fn extension_name(path: &str) -> Option<&str> {
    let name = path.strip_circumfix("extensions/", ".ts")?;
    let is_module = !name.is_empty() && !name.starts_with('.') && !name.ends_with(".d");
    (is_module && !name.contains('/')).then_some(name)
}

#[derive(Deserialize)]
struct FrontMatter {
    name: Option<String>,
    description: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn harness(files: &[(&str, &str)]) -> Harness {
        Harness::from_files(
            files.iter().map(|(path, text)| (path.to_string(), text.as_bytes().into())).collect(),
        )
        .unwrap()
    }

    #[test]
    fn identity_ignores_line_ends_and_foreign_files() {
        let clean = harness(&[("AGENTS.md", "a\nb\n")]);
        let noisy = harness(&[
            ("AGENTS.md", "\u{feff}a\r\nb\r\n"),
            ("blocks/x.ts", "x"),
            ("README.md", "x"),
            ("skills/../x", "x"),
        ]);
        assert_eq!(clean, noisy);
        assert_ne!(clean.digest(), harness(&[("SYSTEM.md", "a\nb\n")]).digest());
        assert_ne!(clean.digest(), harness(&[("AGENTS.md", "a\nb\n"), ("skills/s/x", "")]).digest());
        assert_eq!(clean.digest_with_only(&[]), Harness::bare().digest());
    }

    #[test]
    fn a_written_harness_loads_back_in_order() {
        let paths = ["SYSTEM.md", "AGENTS.md", "extensions/a.ts", "extensions/b.ts", "skills/s/deep/x.py"];
        let written = harness(&paths.map(|path| (path, "text")));
        let dir = tempfile::tempdir().unwrap();
        written.write_to(dir.path()).unwrap();
        assert_eq!(Harness::load(dir.path()).unwrap(), written);
        assert_eq!(written.blocks(), paths[..4]);
        assert!(Harness::load(&dir.path().join("missing")).unwrap_err().hint.is_some());
    }

    #[test]
    fn only_the_surface_can_be_written() {
        let kind = |path: &str, content: &str| Harness::bare().with_block(path, content).unwrap_err().kind;
        for path in [
            "skills/a/SKILL.md",
            "../AGENTS.md",
            "/AGENTS.md",
            "extensions/../a.ts",
            "extensions/a/b.ts",
            "extensions/a.js",
            "extensions/.ts",
            "extensions/a.d.ts",
            "extensions/$(x).ts",
        ] {
            assert_eq!(kind(path, ""), FaultKind::OutsideSurface, "{path}");
        }
        assert_eq!(kind("AGENTS.md", &"x".repeat(MAX_BLOCK_BYTES + 1)), FaultKind::TooLarge);
        assert_eq!(
            Harness::bare().with_block("AGENTS.md", "a\r\n").unwrap(),
            harness(&[("AGENTS.md", "a\n")])
        );
    }

    #[test]
    fn skills_are_read_from_front_matter() {
        let skills = harness(&[
            (
                "skills/a/SKILL.md",
                "---\nname: \"pdf\"\ndescription: >\n  Fills\n  forms.\nlicense: x\n---\nbody",
            ),
            ("skills/b/SKILL.md", "---\ndescription: 'Plots: fast'\n---\n"),
            ("skills/c/SKILL.md", "---\nname: silent\n---\ndescription: not front matter"),
        ])
        .skills();
        let seen: Vec<_> = skills.iter().map(|skill| (&*skill.name, &*skill.description)).collect();
        assert_eq!(seen, [("pdf", "Fills forms."), ("b", "Plots: fast")]);
    }
}
