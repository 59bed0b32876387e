//! Times, durations and process ids: what differs between two runs of a command without meaning anything.
//!
//! The patterns are narrow. Taking noise for a difference only costs student time; the reverse would be wrong.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

const PATTERN: &str = r"(?xm)
    (?: \b(?:(Mon|Tue|Wed|Thu|Fri|Sat|Sun),?\ )?
        ( \d{4}-\d\d-\d\d | (?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\ +\d{1,2} | \d\d?\ [A-Z][a-z]{2}\ \d{4} )
        [T\ ] | \b )
        ( [0-2]\d:[0-5]\d (?: :[0-5]\d (?:[.,]\d+)? )? ) (?:Z|\b)
  | Current\ date:\ (\d{4}-\d\d-\d\d)
  | \b( (?:\d+m)? \d+(?:\.\d+)?\ ?(?:[nuµm]?s|secs?|seconds?) )\b
  | \b(?i:pid|process\ id|process)[\ =:\#]+(\d+)\b
  | ^\[\d+\][-+]?\ +(\d+)\b";

/// Shorter parts of a time would also match plain numbers.
const SHORTEST_PART: usize = "12:34".len();

/// The text without its volatile values, which are added to `values`.
pub fn mask<'a>(text: &'a str, values: &mut Vec<String>) -> Cow<'a, str> {
    static VOLATILE: LazyLock<Regex> = LazyLock::new(|| Regex::new(PATTERN).expect("valid"));
    VOLATILE.replace_all(text, |found: &Captures| {
        let (mut masked, mut from) = (String::new(), found.get_match().start());
        for value in found.iter().skip(1).flatten() {
            values.push(value.as_str().to_owned());
            masked.extend([&text[from..value.start()], "\0"]);
            from = value.end();
        }
        masked + &text[from..found.get_match().end()]
    })
}

/// Whether a command's whole output is one process id.
pub fn is_process_id(command: &str, output: &str) -> bool {
    let asks = ["$!", "$$", "$BASHPID", "pidof "].iter().any(|sign| command.contains(sign));
    asks && output.trim().parse::<u32>().is_ok()
}

/// Turns the recorded run's values into this run's.
pub struct Renewal<'a>(BTreeMap<&'a str, &'a str>);

impl<'a> Renewal<'a> {
    /// Where one recorded value became several, the latest stands.
    pub fn new(recorded: &'a [String], current: &'a [String]) -> Self {
        let parts = |value: &'a str| {
            let ends = value.match_indices([':', '.', ',']).map(|(at, _)| at);
            ends.filter(|&end| end >= SHORTEST_PART).map(|end| &value[..end])
        };
        let mut renewed = BTreeMap::new();
        for (old, new) in recorded.iter().zip(current) {
            renewed.extend(parts(old).zip(parts(new)).chain([(old.as_str(), new.as_str())]));
        }
        renewed.retain(|old, new| old != new);
        Self(renewed)
    }

    pub fn apply(&self, text: &mut String) {
        // Longest first, so that a whole time wins over its start.
        let mut used: Vec<&str> = self.0.keys().copied().filter(|old| text.contains(old)).collect();
        used.sort_by_key(|old| std::cmp::Reverse(old.len()));
        let (mut renewed, mut rest) = (String::new(), text.as_str());
        let joins = |side: Option<char>| side.is_some_and(|side| side.is_ascii_digit());
        while let Some(next) = rest.chars().next() {
            let is_here = |old: &&&str| {
                rest.strip_prefix(**old).is_some_and(|after| !joins(after.chars().next()))
                    && !joins(renewed.chars().next_back())
            };
            let (old, new) = match used.iter().find(is_here) {
                Some(old) => (old.len(), self.0[old]),
                None => (next.len_utf8(), &rest[..next.len_utf8()]),
            };
            renewed.push_str(new);
            rest = &rest[old..];
        }
        *text = renewed;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(text: &str) -> (String, Vec<String>) {
        let mut values = Vec::new();
        (mask(text, &mut values).into_owned(), values)
    }

    #[test]
    fn clocks_durations_and_process_ids_are_noise() {
        for (one, other) in [
            ("-rw-r--r-- 1 root root 12 Jan  4 18:32 a.txt", "-rw-r--r-- 1 root root 12 Feb 11 09:05 a.txt"),
            ("Mon Jan  4 18:32:59 UTC 2027", "Tue Jan  5 01:02:03 UTC 2027"),
            ("at 2027-01-04T18:32:59.120Z done", "at 2027-01-05T00:00:01.7Z done"),
            ("3 passed in 0.04s", "3 passed in 11.20s"),
            ("real\t0m0.003s", "real\t1m2.000s"),
            ("took 12 ms, pid=40", "took 9 ms, pid=4121"),
            ("x\n[1] 40", "x\n[1] 52"),
        ] {
            assert_eq!(masked(one).0, masked(other).0, "{one}");
            assert_eq!(masked(one).1.len(), masked(other).1.len());
        }
    }

    #[test]
    fn anything_else_is_a_difference() {
        for (one, other) in [
            ("3 passed in 0.04s", "2 passed in 0.04s"),
            ("12 sheep", "13 sheep"),
            ("due 2027-01-04", "due 2027-01-05"),
            ("1799087579", "1799087580"),
            ("a.py:12:40: error", "b.py:12:40: error"),
            ("pid 4", "process 4"),
        ] {
            assert_ne!(masked(one).0, masked(other).0, "{one}");
        }
    }

    #[test]
    fn a_reply_gets_this_runs_values() {
        let (recorded, current) =
            (masked("pid 40 at 18:32:59.5, 3s").1, masked("pid 41 at 19:00:07.1, 3s").1);
        let mut text = "kill 40; head -n 400; echo é 18:32:59.5 18:32:59 18:32 140 3s".to_owned();
        Renewal::new(&recorded, &current).apply(&mut text);
        assert_eq!(text, "kill 41; head -n 400; echo é 19:00:07.1 19:00:07 19:00 140 3s");
    }
}
