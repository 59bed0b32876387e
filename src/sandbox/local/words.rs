//! Quotes, escapes and variables in a Dockerfile's arguments.

use std::iter::Peekable;
use std::str::Chars;

use crate::sandbox::Variables;

/// Splits at unquoted spaces and expands each word. `None` when it takes Docker itself to read the text.
pub fn split(text: &str, env: &Variables) -> Option<Vec<String>> {
    let mut chars = text.trim().chars().peekable();
    let mut words = Vec::new();
    while chars.peek().is_some() {
        words.push(word(&mut chars, env, char::is_whitespace)?);
        while chars.next_if(|c| c.is_whitespace()).is_some() {}
    }
    Some(words)
}

/// Expands the whole text as one word.
pub fn expand(text: &str, env: &Variables) -> Option<String> {
    word(&mut text.trim().chars().peekable(), env, |_| false)
}

fn word(chars: &mut Peekable<Chars>, env: &Variables, ends: fn(char) -> bool) -> Option<String> {
    let mut word = String::new();
    let mut quote = None;
    while let Some(c) = chars.next_if(|&c| quote.is_some() || !ends(c)) {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('\''), _) => word.push(c),
            (None, '\'' | '"') => quote = Some(c),
            (None, '\\') => word.extend(chars.next()),
            (_, '\\') => word.push(chars.next_if(|c| matches!(c, '"' | '$' | '\\')).unwrap_or(c)),
            (_, '$') => word.push_str(&variable(chars, env)?),
            _ => word.push(c),
        }
    }
    quote.is_none().then_some(word)
}

fn variable(chars: &mut Peekable<Chars>, env: &Variables) -> Option<String> {
    let braced = chars.next_if_eq(&'{').is_some();
    let name: String = std::iter::from_fn(|| chars.next_if(|&c| c.is_alphanumeric() || c == '_')).collect();
    let value = env.get(&name).cloned().unwrap_or_default();
    if !braced {
        return Some(if name.is_empty() { "$".into() } else { value });
    }
    if chars.next_if_eq(&'}').is_some() {
        return Some(value);
    }
    let operator = (chars.next()?, chars.next()?);
    let other = word(chars, env, |c| c == '}')?;
    chars.next()?;
    match (operator, value.is_empty()) {
        ((':', '-'), true) | ((':', '+'), false) => Some(other),
        ((':', '-' | '+'), _) => Some(value),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_follow_dockers_rules() {
        let env = Variables::from([("A".into(), "x y".into())]);
        let words = split(r#"a=$A b="${A}z" c='$A' d=\$A e=${B:-no $A} f=${A:+yes} g=1\ 2 h="\n" i=$"#, &env);
        let expected = ["a=x y", "b=x yz", "c=$A", "d=$A", "e=no x y", "f=yes", "g=1 2", r"h=\n", "i=$"];
        assert_eq!(words.unwrap(), expected);
    }

    #[test]
    fn unknown_forms_are_left_to_docker() {
        for text in ["${A#x}", "${A", "\"open"] {
            assert_eq!(expand(text, &Variables::new()), None, "{text}");
        }
    }
}
