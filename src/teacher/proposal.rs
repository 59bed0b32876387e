//! A proposal: one whole file and a short rationale.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::error::{Context, Error, Result};
use crate::files::{clean_text, read_text};
use crate::gate::{Reason, Rejection};
use crate::harness;

const MAX_RATIONALE_CHARS: usize = 1200;
const MAX_FILE_BYTES: u64 = 1 << 20;

static FILE_START: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)(?:^|>)[ \t]*<file\s+path\s*=\s*["']([^"'\n]{1,200})["']\s*>"#).expect("valid")
});

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Proposal {
    pub path: String,
    pub content: String,
    pub rationale: String,
}

impl Proposal {
    pub fn parse(reply: &str) -> Result<Self, Rejection> {
        let reply = clean_text(reply);
        let malformed = |problem: &str| Err(Reason::MalformedProposal.because(problem));
        let starts: Vec<_> = FILE_START.captures_iter(&reply).collect();
        let [start] = starts.as_slice() else {
            return malformed(&format!(
                "the reply has {} <file path=\"...\"> elements, and needs exactly one",
                starts.len()
            ));
        };
        let tag = start.get_match();
        let Some((content, after)) = reply[tag.end()..].rsplit_once("</file>") else {
            return malformed(
                "the file has no closing </file>; if the reply was cut off, write a shorter one",
            );
        };
        let prose = format!("{}{after}", &reply[..tag.start() + tag.as_str().find('<').unwrap_or(0)]);
        let tagged = prose.split_once("<rationale>").and_then(|(_, rest)| rest.split_once("</rationale>"));
        let rationale = tagged.map_or(prose.as_str(), |(rationale, _)| rationale);
        Ok(Self::new(start[1].trim(), &unfenced(content), rationale))
    }

    /// A block by itself, whose name gives its path. Its header's summary is its rationale.
    pub fn of_block(name: &str, content: &str) -> Self {
        let path = if name.ends_with(".ts") { format!("extensions/{name}") } else { name.to_owned() };
        Self::new(&path, content, harness::header(content, "summary").unwrap_or_default())
    }

    /// Reads a file that holds either a block or a teacher's reply, as the text of a reply.
    pub fn reply_from_file(file: &Path) -> Result<String> {
        let size = file
            .metadata()
            .context(format_args!("cannot read {}", file.display()))
            .hint("give --block the path of a file")?
            .len();
        if size > MAX_FILE_BYTES {
            return Err(Error::new(format!("{} is over 1 MiB", file.display()))
                .hint("give --block one block, or one teacher's reply"));
        }
        let text = read_text(file)?;
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        Ok(if FILE_START.is_match(&text) { text } else { Self::of_block(&name, &text).to_string() })
    }

    fn new(path: &str, content: &str, rationale: &str) -> Self {
        Self {
            path: path.trim_start_matches("./").to_owned(),
            content: format!("{}\n", content.trim_matches('\n').trim_end()),
            rationale: rationale.trim().chars().take(MAX_RATIONALE_CHARS).collect(),
        }
    }
}

impl std::fmt::Display for Proposal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(
            f,
            "<rationale>{}</rationale>\n<file path=\"{}\">\n{}</file>",
            self.rationale, self.path, self.content
        )
    }
}

/// Models often put a code fence around the whole file.
fn unfenced(content: &str) -> String {
    let lines: Vec<&str> = content.trim().lines().collect();
    match lines.as_slice() {
        [first, inner @ .., "```"]
            if matches!(first.trim(), "```" | "```ts" | "```typescript" | "```md" | "```markdown") =>
        {
            inner.join("\n")
        }
        _ => content.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_is_read_however_it_is_dressed() {
        let expected =
            Proposal { path: "extensions/a.ts".into(), content: "let a;\n".into(), rationale: "Why.".into() };
        for reply in [
            expected.to_string().as_str(),
            "\u{feff}Sure.\r\n<rationale>\r\nWhy.\r\n</rationale><file path='./extensions/a.ts'>\r\n```ts\r\nlet a;\r\n```\r\n</file>\r\nBye",
            "Why.\n  <file path=\"extensions/a.ts\">let a;</file>",
        ] {
            assert_eq!(Proposal::parse(reply).as_ref(), Ok(&expected), "{reply}");
        }
    }

    #[test]
    fn anything_but_one_whole_file_is_refused() {
        let file = "<file path=\"AGENTS.md\">\nx\n</file>\n";
        for reply in ["no file", &file.repeat(2), "<file path=\"AGENTS.md\">\ncut o"] {
            assert_eq!(Proposal::parse(reply).unwrap_err().reason, Reason::MalformedProposal);
        }
    }

    #[test]
    fn fuzzed_replies_never_give_an_unclosed_file() {
        let seeds = ["<rationale>Why.</rationale>\n<file path=\"a.ts\">\n```ts\nlet a;\n```\n</file>\nBye"];
        for reply in crate::fuzz::mutants(&seeds) {
            assert!(Proposal::parse(&reply).is_err() || reply.contains("</file>"));
        }
    }
}
