//! A rough reading of the shell commands that a student writes, for symptoms and excerpts. Nothing runs by it.

use std::sync::LazyLock;

use regex::Regex;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Token<'a> {
    /// The first word of a simple command.
    Program(&'a str),
    Word(&'a str),
    /// Ends a simple command.
    Separator(&'static str),
    Redirect(&'static str),
    /// The body of a here-document.
    Document,
}

const SEPARATORS: [&str; 8] = ["&&", "||", "|", ";", "&", "(", ")", "\n"];
const REDIRECTS: [&str; 9] = ["2>&1", ">&2", "2>", "&>", ">>", ">", "<<<", "<<", "<"];
/// Words after which the next word is the program.
const PREFIXES: [&str; 13] =
    ["sudo", "time", "env", "nohup", "xargs", "exec", "if", "then", "else", "do", "while", "!", "{"];

pub fn tokens(mut script: &str) -> Vec<Token<'_>> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)\A(?:'[^']*'?|"(?:\\.|[^"\\])*"?|\\.?|[^\s'"\\&|;()<>])+"#).expect("valid")
    });
    let mut tokens = Vec::new();
    let mut at_program = true;
    let mut document_end: Option<&str> = None;
    loop {
        script = script.trim_start_matches(|c: char| c.is_whitespace() && c != '\n');
        if let Some(redirect) = REDIRECTS.into_iter().find(|redirect| script.starts_with(redirect)) {
            script = &script[redirect.len()..];
            tokens.push(Token::Redirect(redirect));
        } else if let Some(separator) = SEPARATORS.into_iter().find(|separator| script.starts_with(separator))
        {
            script = &script[separator.len()..];
            if let Some(end) = document_end.take_if(|_| separator == "\n") {
                let body: usize =
                    script.split_inclusive('\n').take_while(|line| line.trim() != end).map(str::len).sum();
                script = script[body..].split_once('\n').map_or("", |(_, rest)| rest);
                tokens.push(Token::Document);
            }
            tokens.push(Token::Separator(separator));
            at_program = true;
        } else if script.starts_with('#') {
            script = &script[script.find('\n').unwrap_or(script.len())..];
        } else if let Some(word) = WORD.find(script).map(|word| word.as_str()) {
            script = &script[word.len()..];
            if tokens.last() == Some(&Token::Redirect("<<")) {
                document_end = Some(word.trim_matches(['-', '\'', '"']));
            }
            let is_program =
                at_program && !word.contains('=') && !matches!(tokens.last(), Some(Token::Redirect(_)));
            tokens.push(if is_program { Token::Program(word) } else { Token::Word(word) });
            at_program &= !is_program || PREFIXES.contains(&word);
        } else {
            return tokens;
        }
    }
}

/// What a tool call does to the workspace.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Edit,
    /// Looks at the workspace or runs something in it.
    Check,
}

/// The effect of each simple command, in order. Those that neither change nor show anything have none.
pub fn effects(script: &str) -> Vec<Effect> {
    tokens(script).split(|token| matches!(token, Token::Separator(_))).filter_map(effect).collect()
}

fn effect(command: &[Token]) -> Option<Effect> {
    let writes_file = |pair: &[Token]| matches!(pair, [Token::Redirect(">" | ">>" | "&>"), Token::Word(path)] if !path.starts_with("/dev/"));
    if command.windows(2).any(writes_file) {
        return Some(Effect::Edit);
    }
    let start = command.iter().rposition(|token| matches!(token, Token::Program(_)))?;
    let words: Vec<&str> = command[start..]
        .iter()
        .filter_map(|token| match token {
            Token::Program(word) | Token::Word(word) => Some(*word),
            _ => None,
        })
        .collect();
    let edits = match words.as_slice() {
        [
            "cd" | "echo" | "printf" | "export" | "set" | "true" | "sleep" | "for" | "done" | "fi" | "exit"
            | "}",
            ..,
        ] => return None,
        [
            "mv" | "cp" | "rm" | "rmdir" | "mkdir" | "touch" | "chmod" | "ln" | "tee" | "patch" | "truncate",
            ..,
        ] => true,
        ["gzip" | "gunzip" | "unzip" | "tar" | "ar" | "gcc" | "cc" | "g++" | "install", ..] => true,
        ["sed" | "perl", flags @ ..] => flags.iter().any(|flag| flag.starts_with("-i") || *flag == "-pi"),
        ["find", arguments @ ..] => arguments.contains(&"-delete"),
        ["git", "branch" | "tag" | "remote", arguments @ ..] => {
            arguments.iter().any(|word| !word.starts_with('-'))
        }
        ["git", verb, ..] => !matches!(
            *verb,
            "status" | "log" | "diff" | "show" | "ls-files" | "rev-parse" | "reflog" | "blame" | "grep"
        ),
        _ => false,
    };
    Some(if edits { Effect::Edit } else { Effect::Check })
}

#[cfg(test)]
mod tests {
    use super::Effect::*;
    use super::*;

    #[test]
    fn edits_are_told_from_checks() {
        assert_eq!(effects("cd /app && sed -i 's/a;b/c/' f; python3 t.py 2>&1 >/dev/null"), [Edit, Check]);
        assert_eq!(effects("cat > f <<'END'\nrm x; ls\nEND\ncat f"), [Edit, Check]);
        assert_eq!(effects("echo 'a > b' # rm it"), []);
        assert_eq!(effects("A=1 sudo rm f | git status"), [Edit, Check]);
    }

    #[test]
    fn any_text_is_read_to_its_end() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = ["'", "\"", "\\", "<<", "\n", "\r", " ", "é", "a", "#", "|", ">", "\u{a0}"];
        for _ in 0..3000 {
            let noise: String =
                (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert!(tokens(&noise).len() <= noise.len() + 1);
        }
        assert_eq!(tokens("echo 'open").last(), Some(&Token::Word("'open")));
    }
}
