//! What each released version stored must still open whole. tests/formats has one folder for each.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::lab::{Lab, NUDGE, nudging_block, obedient};
use crate::support::student::{Say, Student};

const READERS: [&[&str]; 5] =
    [&["status"], &["lineage"], &["show", "A2"], &["show", "A1", "--trials"], &["show", "bare", "--trials"]];
const SETTINGS: &str = "[gate]\nrule = 'fixed'\n[run]\nturns = 6";
const SIZES: [usize; 4] = [1, 3, 1, 1];

fn readings(lab: &Lab) -> Value {
    let mut readings = Vec::from_iter(READERS.map(|args| lab.json(args)));
    let trials = readings[3].iter().take(3).chain(readings[4].last());
    let traces = Vec::from_iter(trials.map(|trial| lab.json(&["trace", trial["id"].as_str().unwrap()])));
    readings.extend(traces);
    json!(readings)
}

/// A later version may add fields.
fn assert_within(then: &Value, now: &Value, at: &str) {
    match (then, now) {
        (Value::Object(fields), _) => {
            fields.iter().for_each(|(key, it)| assert_within(it, &now[key], &format!("{at}.{key}")))
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            items.iter().zip(others).for_each(|(then, now)| assert_within(then, now, at))
        }
        _ => assert_eq!(then, now, "{at}"),
    }
}

#[test]
fn every_stored_version_opens_whole() {
    let student = Student::start(obedient);
    let versions =
        Vec::from_iter(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats").read_dir().unwrap());
    assert!(!versions.is_empty());
    for folder in versions.into_iter().map(|entry| entry.unwrap().path()) {
        let (lab, stored) = (Lab::with_splits(&student, SETTINGS, SIZES), |name: &str| {
            folder.join(name).display().to_string()
        });
        lab.ok(&["archive", "restore", &stored("backup")]);
        std::fs::copy(stored("calibration.json"), lab.path("calibration.json")).unwrap();
        let then: Value = serde_json::from_slice(&std::fs::read(stored("readings.json")).unwrap()).unwrap();
        assert_within(&then, &readings(&lab), "");
        lab.ok(&["report"]);
        assert!(lab.read("report.html").contains("bare (strict) against bare (native)"));

        let unpacked =
            Command::new("tar").args(["-xf", &stored("export.tar.gz"), "-C"]).arg(lab.path("")).status();
        assert!(unpacked.unwrap().success());
        assert_eq!(lab.json(&["show", "export"])[0]["harness"], then[2][0]["harness"]);
        lab.write("AGENTS.md", "Be brief.");
        let next = lab.json(&["cycle", "--phase", "A", "--rerun", "--block", "AGENTS.md"]).remove(0);
        assert_eq!([&next["cycle"], &next["parent"]], ["A3", "A2"]);
    }
}

#[test]
#[ignore = "run once for each release: it writes tests/formats/VERSION"]
fn store_this_version() {
    let student = Student::start(|chat| match chat.mentions("JSON object") {
        true => Say::text(r#"{"steps": ["a", "b", "c"], "size": "split", "check": {"exists": "done"}}"#),
        false => obedient(chat),
    });
    let lab = Lab::with_splits(&student, SETTINGS, SIZES);
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats").join(env!("CARGO_PKG_VERSION"));
    std::fs::create_dir_all(&folder).unwrap();
    lab.offer("idle.ts", &nudging_block("Hm."));
    lab.offer("nudge.ts", &nudging_block(NUDGE));
    for command in [
        "test open",
        "calibrate",
        "compare bare bare --split dev --agent native,strict --attempts 1",
        "export export",
    ] {
        lab.ok(&Vec::from_iter(command.split(' ')));
    }
    lab.ok(&["archive", "backup", folder.join("backup").to_str().unwrap()]);
    std::fs::copy(lab.path("calibration.json"), folder.join("calibration.json")).unwrap();
    std::fs::write(folder.join("readings.json"), readings(&lab).to_string()).unwrap();
    let mut tar = Command::new("tar");
    assert!(
        tar.arg("-czf")
            .arg(folder.join("export.tar.gz"))
            .arg("export")
            .current_dir(lab.path(""))
            .status()
            .unwrap()
            .success()
    );
}
