//! The `grep`, `find` and `ls` tools. Their output is sorted, so that a trial can be repeated.

use super::{Arguments, Failure, Tools, head};
use crate::sandbox::quote;

const MAX_LINE_CHARS: usize = 500;
const ENTER_FOLDER: &str = r#"[ -e "$path" ] || fail "No such path: $name"
[ -d "$path" ] || fail "$name is not a folder."
cd "$path" || exit 1
"#;
const WALK: &str = r"find . -mindepth 1 \( -name .git -o -name node_modules \) -prune -o";

impl Tools<'_> {
    pub(super) async fn grep(&self, arguments: Arguments<'_>) -> Result<String, Failure> {
        let limit = arguments.count("limit").unwrap_or(100);
        let mut options = format!("-e {}", quote(arguments.text("pattern")));
        if arguments.flag("ignoreCase") {
            options += " -i";
        }
        if let Some(lines) = arguments.count("context") {
            options += &format!(" -C {lines}");
        }
        let syntax =
            if arguments.flag("literal") { "-F" } else { "-E; grep -qP x <<<x 2>/dev/null && syntax=-P" };
        let script = format!(
            r#"{}syntax={syntax}
search=(grep -HnI $syntax {options})
"${{search[@]}}" </dev/null; [ $? -gt 1 ] && exit 1
if [ -f "$path" ]; then
    cd "${{path%/*}}/" && "${{search[@]}}" "./${{path##*/}}" | {cut}; exit 0
fi
{ENTER_FOLDER}mapfile -d '' files < <({WALK} -type f -print0 2>/dev/null | grep -zE {glob} | LC_ALL=C sort -z)
for ((i = 0; i < ${{#files[@]}}; i += 500)); do "${{search[@]}}" "${{files[@]:i:500}}"; done 2>/dev/null | {cut}"#,
            arguments.set_path(),
            glob = quote(&glob_to_regex(arguments.text("glob"))),
            cut = format_args!("cut -b -4000 2>/dev/null | head -c {}", self.max_bytes * 8),
        );
        let lines_per_match = 1 + arguments.count("context").map_or(0, |lines| 2 * lines + 1);
        Ok(self.listing(&self.text(script).await?, limit.saturating_mul(lines_per_match), "No matches found"))
    }

    pub(super) async fn find(&self, arguments: Arguments<'_>) -> Result<String, Failure> {
        let script = format!(
            "{}{ENTER_FOLDER}{WALK} -print 2>/dev/null | grep -aE {} | LC_ALL=C sort 2>/dev/null | head -c {}",
            arguments.set_path(),
            quote(&glob_to_regex(arguments.text("pattern"))),
            self.max_bytes * 8,
        );
        Ok(self.listing(
            &self.text(script).await?,
            arguments.count("limit").unwrap_or(1000),
            "No files found",
        ))
    }

    pub(super) async fn ls(&self, arguments: Arguments<'_>) -> Result<String, Failure> {
        let script = format!(
            "{}{ENTER_FOLDER}ls -Ap | LC_ALL=C sort -f 2>/dev/null | head -c {}",
            arguments.set_path(),
            self.max_bytes * 8,
        );
        Ok(self.listing(&self.text(script).await?, arguments.count("limit").unwrap_or(500), "(empty folder)"))
    }

    fn listing(&self, output: &str, limit: usize, when_empty: &str) -> String {
        let shorten = |line: &str| {
            let line = line.trim_prefix("./");
            line.char_indices()
                .nth(MAX_LINE_CHARS)
                .map_or(line.to_owned(), |(at, _)| format!("{}...", &line[..at]))
        };
        let text = output.lines().take(limit).map(shorten).collect::<Vec<_>>().join("\n");
        let shown = head(&text, self.max_bytes).trim_end();
        if output.is_empty() {
            when_empty.into()
        } else if shown.lines().count() < output.lines().count() {
            format!(
                "{shown}\n\n[Only the first {} lines are shown. Ask for something narrower.]",
                shown.lines().count()
            )
        } else {
            shown.into()
        }
    }
}

/// An extended regular expression for the paths that end with a match of `glob`. An empty glob matches all.
fn glob_to_regex(glob: &str) -> String {
    let mut rest = glob.trim_start_matches("./").trim_matches('/');
    if rest.is_empty() {
        return String::new();
    }
    let mut regex = String::from("/");
    let mut open_braces = 0;
    while let Some(c) = rest.chars().next() {
        let class_end = rest.find(']').filter(|&end| c == '[' && end > 1);
        let (piece, taken) = match (c, class_end) {
            (_, Some(end)) => (rest[..=end].replacen("[!", "[^", 1), end + 1),
            ('*', _) if rest.starts_with("**/") => ("(.*/)?".into(), 3),
            ('*', _) if rest.starts_with("**") => (".*".into(), 2),
            ('*', _) => ("[^/]*".into(), 1),
            ('?', _) => ("[^/]".into(), 1),
            ('{', _) if rest.matches('}').count() > open_braces => {
                open_braces += 1;
                ("(".into(), 1)
            }
            (',', _) if open_braces > 0 => ("|".into(), 1),
            ('}', _) if open_braces > 0 => {
                open_braces -= 1;
                (")".into(), 1)
            }
            _ if r"\.+()|^$[{".contains(c) => (format!("\\{c}"), 1),
            _ => (c.to_string(), c.len_utf8()),
        };
        regex += &piece;
        rest = &rest[taken..];
    }
    regex + "$"
}
