//! Reduces a student's text to its shape.
//!
//! Nothing is searched for and removed: output is built only from the fixed words in this file and from
//! numbered stand-ins, so a task's text has no way through, however the student repeats or encodes it.

use std::collections::{BTreeSet, HashMap};

use crate::trial::shell::{self, Token};

const MOST_TOKENS: usize = 40;

/// The last few show that the student gave the shell a program's source.
const PROGRAMS: &str = "apt apt-get ar awk basename bash bc cargo cat cc cd chmod chown cmake cmp column comm cp curl cut date \
    diff dirname do done du echo else env exec exit export fi file find for g++ gcc git go grep gunzip gzip head if install java \
    jq kill less ln ls make mkdir mv nano nl node nohup npm open paste patch perl pip pip3 printf ps pwd pytest python python3 \
    read rev rm rmdir sed seq set sh sleep sort source split sqlite3 stat sudo tac tail tar tee test then time timeout touch tr \
    tree true truncate uniq unzip vi vim wc wget which while xargs zip \
    class def from import print return";

/// Kept only straight after one of the programs that take a verb.
const VERBS: &str = "add apply branch build checkout cherry-pick clone commit config diff fetch init install log merge mv pull \
    push rebase reflog remote reset restore revert rm run show stash status switch tag test update";
const TAKE_VERBS: [&str; 8] = ["git", "pip", "pip3", "apt", "apt-get", "npm", "cargo", "go"];

const FLAGS: &str = "-a -b -c -d -e -f -h -i -l -la -m -n -o -p -q -r -rf -s -t -u -v -w -x -y -A -E -F -R -name -type -exec \
    --all --force --help --version";

/// Gives equal texts equal stand-ins, so that repeats stay visible.
#[derive(Default)]
pub(super) struct Sanitizer {
    stand_ins: HashMap<String, usize>,
    /// The words of the task that look like paths. Only whether a text is one of them comes out.
    task_paths: BTreeSet<String>,
}

impl Sanitizer {
    pub fn read_task(&mut self, instruction: &str) {
        let words = instruction.split(|c: char| c.is_whitespace() || "`'\",;:()".contains(c));
        let words = words.map(|word| word.trim_end_matches('.'));
        let is_path =
            |word: &&str| word.contains(['/', '.']) && word.len() > 3 && word.parse::<f64>().is_err();
        self.task_paths.extend(words.filter(is_path).map(str::to_owned));
    }

    /// How many of the task's paths are in no text seen so far.
    pub fn unused_task_paths(&self) -> usize {
        self.task_paths.iter().filter(|path| !self.stand_ins.keys().any(|text| text.contains(*path))).count()
    }

    pub fn stand_in(&mut self, text: &str) -> String {
        let text = text.trim_matches(['"', '\'']);
        let kind = match text {
            _ if self.task_paths.contains(text.trim_start_matches("./")) => "path-from-task",
            _ if text.contains(char::is_whitespace) => "text",
            _ if text.starts_with("/path/to") || text.starts_with("path/to") => "placeholder-path",
            _ if text.starts_with('-') => "option",
            _ if text.parse::<f64>().is_ok() => "number",
            _ if text.starts_with('/') => "absolute-path",
            _ if text.contains(['/', '.']) => "path",
            _ => "word",
        };
        let next = self.stand_ins.len() + 1;
        format!("<{kind} {}>", self.stand_ins.entry(text.to_owned()).or_insert(next))
    }

    pub fn command(&mut self, script: &str) -> String {
        let tokens = shell::tokens(script.trim());
        let mut words: Vec<String> = Vec::new();
        for (index, token) in tokens.iter().enumerate().take(MOST_TOKENS) {
            let after_verb_taker = matches!(tokens[..index].last(), Some(Token::Program(program)) if TAKE_VERBS.contains(program));
            words.push(match *token {
                Token::Program(word) => self.known(word, PROGRAMS),
                Token::Word(word) => self.known(word, if after_verb_taker { VERBS } else { FLAGS }),
                Token::Separator("\n") => ";".to_owned(),
                Token::Separator(operator) | Token::Redirect(operator) => operator.to_owned(),
                Token::Document => "<document>".to_owned(),
            });
        }
        if tokens.len() > MOST_TOKENS {
            words.push("...".to_owned());
        }
        words.join(" ")
    }

    /// The word itself if it is in the vocabulary, or else its stand-in.
    pub fn known(&mut self, word: &str, vocabulary: &str) -> String {
        vocabulary
            .split_whitespace()
            .find(|known| *known == word)
            .map_or_else(|| self.stand_in(word), str::to_owned)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_keeps_its_shape_and_nothing_else() {
        let shape = Sanitizer::default()
            .command("cd /app && grep -c 'top secret' a.txt > out; git add a.txt\n./run --key 42");
        assert_eq!(
            shape,
            "cd <absolute-path 1> && grep -c <text 2> <path 3> > <word 4> ; git add <path 3> ; <path 5> <option 6> <number 7>"
        );
    }

    #[test]
    fn a_path_is_marked_when_the_task_names_it() {
        let mut sanitizer = Sanitizer::default();
        sanitizer.read_task("Sort `in.txt` into out/a.txt, e.g. by 1.50.");
        assert_eq!(sanitizer.command("sort ./in.txt > b.txt"), "sort <path-from-task 1> > <path 2>");
        assert_eq!(sanitizer.unused_task_paths(), 1);
    }

    #[test]
    fn fuzzed_commands_never_let_a_marker_through() {
        let seeds = [
            "git zq7 --zq7 -zq7 'zq7 zq7' >zq7 | zq7=1 $(zq7) # zq7",
            "cat <<zq7 >/zq7/\"zq7\"\nzq7 \\zq7\nzq7\n",
        ];
        for script in crate::fuzz::mutants(&seeds) {
            let shape = Sanitizer::default().command(&script);
            assert!(!shape.contains("zq"), "{script:?} became {shape:?}");
        }
    }
}
