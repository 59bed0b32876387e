//! The `edit` and `replace_lines` tools.

use serde_json::{Map, Value, json};

use super::file::{NEED_FILE, as_lines};
use super::{Arguments, Failure, Tools, own};
use crate::sandbox::Command;

const MAX_FILE_BYTES: usize = 8 << 20;

impl Tools<'_> {
    pub(super) async fn edit(&self, arguments: Arguments<'_>) -> Result<String, Failure> {
        let path = arguments.path();
        let original = self.load(arguments).await?;
        let edits = arguments.0.get("edits").and_then(Value::as_array).into_iter().flatten();
        let edits: Vec<_> = edits
            .filter_map(Value::as_object)
            .map(|edit| (Arguments(edit).text("oldText"), Arguments(edit).text("newText")))
            .collect();
        let edited =
            apply(&original, &edits).map_err(|problem| format!("{path} was not changed: {problem}."))?;
        self.store(arguments, ">", &edited).await?;
        Ok(format!("Edited {path}."))
    }

    pub(super) async fn replace_lines(&self, arguments: Arguments<'_>) -> Result<String, Failure> {
        let (path, original) = (arguments.path(), self.load(arguments).await?);
        let (mut lines, content) =
            (Vec::from_iter(original.split_inclusive('\n')), as_lines(arguments.text("content")));
        let range = arguments.count("first").zip(arguments.count("last"));
        let Some((first, last)) = range.filter(|&(first, last)| first <= last && last <= lines.len()) else {
            return Err(format!("{path} was not changed: its lines are 1 to {}.", lines.len()).into());
        };
        lines.splice(first - 1..last, [content.as_str()]);
        self.store(arguments, ">", &lines.concat()).await?;
        Ok(format!("Edited {path}."))
    }

    async fn load(&self, arguments: Arguments<'_>) -> Result<String, Failure> {
        let path = arguments.path();
        let keep_bytes = MAX_FILE_BYTES + 1;
        let script = format!(r#"{}{NEED_FILE}head -c {keep_bytes} "$path""#, arguments.set_path());
        let bytes = self.script(Command { keep_bytes, ..own(script) }).await?;
        if bytes.len() > MAX_FILE_BYTES {
            return Err(format!("{path} is over {} MiB. Change it with bash.", MAX_FILE_BYTES >> 20).into());
        }
        String::from_utf8(bytes).map_err(|_| format!("{path} is not UTF-8. Change it with bash.").into())
    }
}

/// Makes all the replacements or none. Each is matched against the original text.
fn apply(original: &str, edits: &[(&str, &str)]) -> Result<String, String> {
    let mut spans = Vec::new();
    for (index, (old, new)) in edits.iter().enumerate() {
        let name = if edits.len() == 1 { "oldText".into() } else { format!("edits[{index}].oldText") };
        // Models write LF whatever the file uses.
        let crlf = original.contains("\r\n") && (!old.contains('\n') || !original.contains(old));
        let as_in_file =
            |text: &str| if crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text.into() };
        let old = as_in_file(old);
        if old.is_empty() {
            return Err(format!("{name} is empty"));
        }
        let starts: Vec<_> = original.match_indices(&old).map(|(start, _)| start).collect();
        match starts[..] {
            [start] => spans.push((start..start + old.len(), as_in_file(new))),
            [] => return Err(format!("{name} was not found. Read the file and copy the text exactly")),
            _ => {
                return Err(format!(
                    "{name} appears {} times. Add nearby lines to make it unique",
                    starts.len()
                ));
            }
        }
    }
    spans.sort_by_key(|(span, _)| span.start);
    if spans.windows(2).any(|pair| pair[0].0.end > pair[1].0.start) {
        return Err("two edits overlap. Merge them into one".into());
    }
    let mut edited = original.to_owned();
    for (span, new) in spans.into_iter().rev() {
        edited.replace_range(span, &new);
    }
    if edited == original { Err("the edits make no difference".into()) } else { Ok(edited) }
}

/// As in Pi, one replacement may be given at the top level.
pub fn gather_edits(arguments: &mut Map<String, Value>) {
    if arguments.contains_key("oldText") && arguments.contains_key("newText") {
        let pair = json!({"oldText": arguments.shift_remove("oldText"), "newText": arguments.shift_remove("newText")});
        match arguments.get_mut("edits") {
            Some(Value::Array(edits)) => edits.push(pair),
            _ => drop(arguments.insert("edits".into(), json!([pair]))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_match_the_original_and_keep_its_line_ends() {
        assert_eq!(apply("a b", &[("b", "a"), ("a", "b")]).unwrap(), "b a");
        assert_eq!(apply("a\r\nb\r\n", &[("a\nb", "c\nd")]).unwrap(), "c\r\nd\r\n");
        assert_eq!(apply("a\r\nb\r\n", &[("a", "c\nd")]).unwrap(), "c\r\nd\r\nb\r\n");
    }

    #[test]
    fn a_doubtful_edit_changes_nothing() {
        for (edits, problem) in [
            (&[("x", "y")][..], "oldText was not found"),
            (&[("c", "d"), ("a", "y")], "edits[1].oldText appears 2 times"),
            (&[("ab", "y"), ("bc", "z")], "two edits overlap"),
            (&[("", "y")], "oldText is empty"),
            (&[("c", "c")], "the edits make no difference"),
        ] {
            assert!(apply("abc a", edits).unwrap_err().starts_with(problem), "{problem}");
        }
    }
}
