//! A full disk, damaged files, runaway tools, and keys.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::FIXED;
use super::teacher::{proposal, served_by};
use crate::support::lab::{Lab, NUDGE, Run, SOLVE, nudging_block, obedient};
use crate::support::student::{Say, Student};

#[test]
fn a_full_disk_stops_the_run_with_a_next_step_and_loses_no_finished_trial() {
    let student = Student::start(obedient);
    let lab = Lab::with_splits(&student, "", [0, 0, 0, 1]);
    // The archive is a small disk that only this script sees.
    let script = r#"head -c 600K /dev/zero >archive/ballast
        "$0" run --attempts 40 --json >first 2>complaint; echo $?
        rm archive/ballast
        "$0" run --attempts $(($(wc -l <first) + 2)) --json >second; echo $?"#;
    let mut command = Command::new("bwrap");
    command.args(["--dev-bind", "/", "/", "--size", "1000000", "--tmpfs"]).arg(lab.path("archive"));
    command.args(["bash", "-c", script, env!("CARGO_BIN_EXE_evolve")]).current_dir(lab.path(""));
    let run = Run::from(command.output().unwrap());
    assert_eq!(run.stdout, "1\n0\n", "{}", run.stderr);
    assert!(lab.read("complaint").contains("next: free some disk space"), "{}", lab.read("complaint"));
    let (first, second) = (lab.read("first"), lab.read("second"));
    assert!(first.lines().count() > 0 && first.lines().all(|trial| second.contains(trial)));
}

#[test]
fn a_damaged_ledger_or_archive_is_named_and_a_backup_brings_it_back() {
    let student = Student::start(obedient);
    let lab = Lab::with_splits(&student, FIXED, [1, 3, 1, 0]);
    lab.offer("nudge.ts", &nudging_block(NUDGE));
    let (backup, status) = (lab.outside("backup"), lab.json(&["status"]));
    lab.ok(&["archive", "backup", &backup]);
    let object = |name: &str| {
        let id = lab.git(&["rev-parse", name]);
        format!("objects/{}/{}", &id[..2], id[2..].trim())
    };
    let victims = [
        ("ledger.sqlite".to_owned(), 0),
        ("ledger.sqlite".to_owned(), 4096),
        (object("main"), 4),
        (object("main:cycle/record.json"), 4),
    ];
    for (name, intact) in victims {
        let path = lab.path("archive").join(&name);
        let mut bytes = std::fs::read(&path).unwrap();
        bytes[intact..].fill(0xA5);
        std::fs::remove_file(&path).unwrap();
        std::fs::write(&path, &bytes).unwrap();
        assert!(lab.refused(&["status"]).contains("restore"), "{name}");
        assert!(lab.refused(&["cycle", "--phase", "A"]).contains("restore"), "{name}");
        assert_eq!(std::fs::read(&path).unwrap(), bytes, "{name}");
        std::fs::remove_dir_all(lab.path("archive")).unwrap();
        lab.ok(&["archive", "restore", &backup]);
        assert_eq!(lab.json(&["status"]), status, "{name}");
    }
}

#[test]
fn a_tool_that_prints_a_gigabyte_leaves_a_small_trace() {
    let student = Student::start(|chat| match chat.turn() {
        0 => Say::bash("head -c 1G /dev/zero"),
        1 => Say::bash(SOLVE),
        _ => Say::text("Done."),
    });
    let lab = Lab::with_splits(&student, "", [1, 0, 0, 0]);
    let trial = lab.json(&["run", "--harness", "bare"]).remove(0);
    let trace = lab.ok(&["trace", trial["id"].as_str().unwrap()]).stdout;
    assert!(trial["status"] == "passed" && trace.contains("1073741824 bytes") && trace.len() < 1 << 20);
}

#[test]
fn a_tool_that_forks_without_end_meets_a_limit() {
    let spawn = "import os\ntry:\n for n in range(6000): os.posix_spawn('/bin/sleep', ['sleep', '600'], {})\nexcept OSError: print(n)";
    let student = Student::start(move |chat| match chat.turn() {
        0 => Say::bash(format!("python3 -c \"{spawn}\"")),
        _ => Say::text("Done."),
    });
    let lab = Lab::with_splits(&student, "", [1, 0, 0, 0]);
    assert_eq!(lab.json(&["run", "--harness", "bare"])[0]["status"], "failed");
    let started: u32 = student.requests()[1]["messages"][3]["content"].as_str().unwrap().parse().unwrap();
    assert!((4000..4096).contains(&started), "{started}");
}

#[test]
fn no_key_reaches_a_trace_brief_report_export_backup_or_sandbox() {
    const KEY: &str = "sk-test-4f9a1c77e2b04d";
    let student = Student::start(|chat| match chat.turn() {
        0 => Say::bash("env; cat /proc/*/environ /proc/*/cmdline | tr '\\0' '\\n'"),
        _ => obedient(chat),
    });
    let teacher = Student::start(|_| Say::text(proposal("nudge", &nudging_block(NUDGE))));
    let keyed = "api_key_env = 'THE_KEY'\n";
    let lab = Lab::with_splits(&student, &format!("{keyed}{}{keyed}", served_by(&teacher)), [1, 3, 1, 0]);
    let (export, backup) = (lab.path("export"), lab.path("backup"));
    let mut printed = String::new();
    for args in [
        &["cycle", "--phase", "A", "--cycles", "1"][..],
        &["brief"],
        &["doctor"],
        &["report"],
        &["export", export.to_str().unwrap()],
        &["archive", "backup", backup.to_str().unwrap()],
    ] {
        let run = Run::from(lab.command(args).env("THE_KEY", KEY).output().unwrap());
        assert_eq!(run.code, Some(0), "{}", run.stderr);
        printed += &(run.stdout + &run.stderr);
    }
    assert!(json!(student.requests()).to_string().contains("PATH="));
    printed += &json!([student.requests(), teacher.requests()]).to_string();
    printed += &lab.git(&["log", "--all", "-p"]);
    let unpacked = Command::new("gzip").arg("-dcf").arg(&backup).output().unwrap();
    printed += &String::from_utf8_lossy(&unpacked.stdout);
    assert!(printed.contains("ledger.sqlite") && !printed.contains(KEY));
    assert!(!holds(&lab.path(""), KEY) && holds(&lab.path(""), "PATH="));
}

fn holds(folder: &Path, text: &str) -> bool {
    Command::new("grep").args(["-rqF", text]).arg(folder).status().unwrap().success()
}
