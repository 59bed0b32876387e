//! Fenced blocks, as loosely as small models write them.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

const TICKS: &str = "```";

pub struct Block<'a> {
    /// From the opening fence to the end of the closing one.
    pub span: Range<usize>,
    pub label: &'a str,
    pub body: String,
    /// Whether more text could not change it.
    pub is_whole: bool,
}

pub fn fence(label: &str, body: &str) -> String {
    let longest_run = body.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let ticks = "`".repeat(TICKS.len().max(longest_run + 1));
    format!("{ticks}{label}\n{body}\n{ticks}")
}

pub fn all(text: &str) -> impl Iterator<Item = Block<'_>> {
    std::iter::successors(next(text, 0), |last| next(text, last.span.end))
}

fn next(text: &str, from: usize) -> Option<Block<'_>> {
    let start = from + text[from..].find(TICKS)?;
    let rest = text[start..].trim_start_matches('`');
    let ticks = &text[start..text.len() - rest.len()];
    let first_line = rest.split_inclusive('\n').next().unwrap_or_default();
    if let Some((inline, _)) = first_line.split_once(ticks) {
        let end = start + inline.len() + 2 * ticks.len();
        return Some(Block { span: start..end, label: "", body: inline.trim().to_owned(), is_whole: true });
    }

    let body_start = start + ticks.len() + first_line.len();
    let (closing, is_whole) = closing_fence(&text[body_start..], ticks);
    let (body_end, end) =
        closing.map_or((text.len(), text.len()), |at| (body_start + at.start, body_start + at.end));
    // A block inside a list is indented with its fence.
    let before = text[..start].rsplit('\n').next().unwrap_or_default();
    let indent = if before.trim().is_empty() { before } else { "" };
    let lines = text[body_start..body_end].lines().map(|line| line.trim_prefix(indent));
    let body = lines.collect::<Vec<_>>().join("\n").trim().to_owned();
    Some(Block { span: start..end, label: first_line.trim(), body, is_whole })
}

/// Finds the closing fence, and says whether that is certain. A fence inside a here-document is content, unless
/// the document never ends.
fn closing_fence(body: &str, ticks: &str) -> (Option<Range<usize>>, bool) {
    let mut document = HereDocument::default();
    let mut inside_document = None;
    let mut offset = 0;
    for line in body.split_inclusive('\n') {
        let is_content = document.holds(line);
        let content = line.trim_end();
        if content.ends_with(ticks) {
            let fence = offset + content.trim_end_matches('`').len()..offset + content.len();
            if !is_content {
                return (Some(fence), true);
            }
            inside_document.get_or_insert(fence);
        }
        if !document.is_open() {
            inside_document = None;
        }
        offset += line.len();
    }
    (inside_document, false)
}

/// Follows a script line by line through its here-documents.
#[derive(Default)]
pub struct HereDocument {
    terminator: Option<String>,
}

impl HereDocument {
    /// Whether `line`, the script's next, is a here-document's content or terminator.
    pub fn holds(&mut self, line: &str) -> bool {
        static OPENING: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"[^<]<<-? *['"\\]?([A-Za-z_]\w*)"#).expect("a valid pattern"));
        let was_open = self.is_open();
        self.terminator = match self.terminator.take() {
            Some(terminator) => Some(terminator).filter(|terminator| terminator != line.trim()),
            None => OPENING.captures(line).map(|found| found[1].to_owned()),
        };
        was_open
    }

    fn is_open(&self) -> bool {
        self.terminator.is_some()
    }
}
