//! The class of a failed tool call: how it broke, with nothing of what it was about.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorClass {
    /// Cut off, unreadable, or not what the tool takes.
    MalformedCall,
    TimedOut,
    CommandNotFound,
    NoSuchFile,
    AlreadyExists,
    WrongFileType,
    PermissionDenied,
    ShellSyntax,
    BadUsage,
    EditMismatch,
    CodeSyntax,
    MissingModule,
    TestFailed,
    Exception,
    BuildError,
    Crash,
    Network,
    GitError,
    Other,
}

/// The first class with a sign in the output wins.
const SIGNS: [(ErrorClass, &[&str]); 18] = [
    (ErrorClass::MalformedCall, &["unknown tool", "invalid arguments", "validation failed for tool"]),
    (ErrorClass::TimedOut, &["timed out after"]),
    (ErrorClass::CommandNotFound, &["command not found"]),
    (
        ErrorClass::ShellSyntax,
        &["syntax error near", "unexpected eof", "unexpected end of file", "bad substitution"],
    ),
    (ErrorClass::NoSuchFile, &["no such file", "enoent", "path not found", "file not found"]),
    (ErrorClass::AlreadyExists, &["file exists", "already exists", "are the same file"]),
    (
        ErrorClass::WrongFileType,
        &["is a directory", "not a directory", "directory not empty", "omitting directory"],
    ),
    (ErrorClass::PermissionDenied, &["permission denied", "not permitted", "read-only file system"]),
    (ErrorClass::EditMismatch, &["oldtext", "could not find the exact text", "occurrences of"]),
    (ErrorClass::CodeSyntax, &["syntaxerror", "indentationerror"]),
    (ErrorClass::MissingModule, &["modulenotfounderror", "importerror", "cannot find module"]),
    (ErrorClass::TestFailed, &["assertionerror", "assertion failed", "failed (failures", " failed in "]),
    (ErrorClass::Exception, &["traceback (most recent", "panicked at", "exception"]),
    (ErrorClass::BuildError, &["undefined reference", ": error:", "make: ***", "error[e"]),
    (ErrorClass::Crash, &["segmentation fault", "core dumped", "out of memory", "killed"]),
    (
        ErrorClass::Network,
        &["could not resolve", "connection refused", "network is unreachable", "name resolution"],
    ),
    (
        ErrorClass::BadUsage,
        &["usage:", "invalid option", "unrecognized option", "missing operand", "--help", "-e expression"],
    ),
    (ErrorClass::GitError, &["fatal:", "error: pathspec", "nothing to commit", "conflict"]),
];

impl ErrorClass {
    pub fn of(output: &str) -> Self {
        let output = output.to_lowercase();
        SIGNS
            .iter()
            .find(|(_, signs)| signs.iter().any(|sign| output.contains(sign)))
            .map_or(Self::Other, |(class, _)| *class)
    }
}
