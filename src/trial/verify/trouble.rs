//! Signs that a verifier never got as far as its tests.

use std::sync::LazyLock;

use regex::Regex;

use crate::task::Task;

/// The first line that tells of a missing tool or a failed download.
pub fn sign(output: &str, task: &Task) -> Option<String> {
    static SIGN: LazyLock<Regex> = LazyLock::new(|| {
        let signs = [
            r"([\w.+-]+): (?:command )?not found$",
            r"^\S*python[\d.]*: No module named '?([\w.]+)",
            r"^(?:/usr/bin/)?env: .([\w.+-]+).: No such file",
            r"Could not resolve host|Temporary failure (?:resolving|in name resolution)",
            r"Failed to (?:fetch|download)|No matching distribution found|Network is unreachable",
        ];
        Regex::new(&signs.join("|")).expect("a valid pattern")
    });
    // With no solution to show otherwise, a missing tool that the instruction names was the agent's to provide.
    let is_the_job = |tool: &str| {
        !task.has_solution()
            && task
                .instruction
                .split(|c: char| !c.is_alphanumeric() && !"_+-".contains(c))
                .any(|word| word == tool)
    };
    let is_sign = |line: &&str| {
        SIGN.captures(line)
            .is_some_and(|sign| !sign.iter().skip(1).flatten().any(|it| is_the_job(it.as_str())))
    };
    output.lines().find(is_sign).map(|line| line.trim().chars().take(300).collect())
}
