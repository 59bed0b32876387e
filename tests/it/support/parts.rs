//! Real parts that a machine may lack.

use std::io::Write;

/// Says that a test is skipped for want of a real part, or fails it in CI.
pub fn has_part(present: bool, part: &str) -> bool {
    if !present {
        assert!(std::env::var_os("CI").is_none(), "needs {part}");
        // Straight to the stream, since the test runner hides what a passing test prints.
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        drop(writeln!(std::io::stderr(), "skipped {test}: needs {part}"));
    }
    present
}
