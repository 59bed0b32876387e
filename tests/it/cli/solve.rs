use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::FIXED;
use crate::support::lab::{Lab, NUDGE, Run, evolve, nudging_block, obedient};
use crate::support::student::{Say, Student};

fn folder(lab: &Lab, name: &str, files: &[(&str, &str)]) -> String {
    let folder = lab.outside(name);
    std::fs::create_dir(&folder).unwrap();
    files.iter().for_each(|(name, content)| std::fs::write(Path::new(&folder).join(name), content).unwrap());
    folder
}

fn solve(folder: &str, args: &[&str]) -> Run {
    evolve(Path::new(folder), &[&["solve"], args].concat()).output().unwrap().into()
}

#[test]
fn an_export_holds_its_evidence_and_solves_a_job_outside_the_project() {
    let student = Student::start(obedient);
    let lab = Lab::with_splits(&student, FIXED, [1, 3, 1, 0]);
    let record = lab.offer("nudge.ts", &nudging_block(NUDGE));
    lab.ok(&["test", "open"]);
    let export = lab.outside("export");
    lab.ok(&["export", &export]);
    assert!(lab.refused(&["export", &export]).contains("already exists"));

    let evidence: Value =
        serde_json::from_slice(&std::fs::read(format!("{export}/evidence.json")).unwrap()).unwrap();
    assert_eq!(
        json!([evidence["format"], evidence["harness"], evidence["test"]["result"]["fixed"]]),
        json!([1, record["harness"], 1])
    );
    assert_eq!(evidence["measured_under"]["student.model"], "scripted");
    assert_eq!(evidence["extensions"]["extensions/nudge.ts"]["events"], json!(["agent_before_settle"]));
    assert_eq!(lab.json(&["show", &export])[0]["harness"], record["harness"]);

    let job = folder(&lab, "job", &[]);
    let run = solve(&job, &["--harness", &export, "--apply", "- do it"]);
    assert!(
        run.stdout.starts_with("diff --git a/done b/done") && Path::new(&job).join("done").exists(),
        "{}",
        run.stderr
    );
}

#[test]
fn the_patch_is_what_apply_does_and_ignored_files_stay_out() {
    let script = r"cat .env > leak; echo new > .env; echo two >> a; rm b; chmod +x c; ln -s a link; mkdir -p d/.git; printf '\0\1' > d/bin; echo x > d/.git/config";
    let student =
        Student::start(move |chat| if chat.turn() == 0 { Say::bash(script) } else { Say::text("Done.") });
    let lab = Lab::new(&student, "");
    let files =
        [("a", "one\n"), ("b", "gone\n"), ("c", "run\n"), (".env", "secret"), (".gitignore", ".env\n")];
    let (patched, applied) = (folder(&lab, "patched", &files), folder(&lab, "applied", &files));

    let patch = lab.ok(&["solve", "--dir", &patched, "job"]).stdout;
    assert!(!patch.contains("secret") && Path::new(&patched).join("b").exists(), "{patch}");
    std::fs::write(lab.outside("patch"), patch).unwrap();
    assert!(
        Command::new("git")
            .current_dir(&patched)
            .args(["apply", &lab.outside("patch")])
            .status()
            .unwrap()
            .success()
    );
    let line = lab.json(&["solve", "--dir", &applied, "--apply", "job"]).remove(0);
    assert_eq!(
        json!([line["applied"], line["changed"]]),
        json!([true, ["b", "a", "c", "d/bin", "leak", "link"]])
    );
    assert!(
        Command::new("git")
            .args(["diff", "--no-index", "--exit-code", &patched, &applied])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(std::fs::read_to_string(format!("{applied}/.env")).unwrap(), "secret");
}

#[test]
fn apply_changes_nothing_if_a_file_changed_meanwhile() {
    let job = tempfile::tempdir().unwrap();
    let contested = job.path().join("b");
    std::fs::write(&contested, "old").unwrap();
    let student = Student::start({
        let contested = contested.clone();
        move |chat| {
            std::fs::write(&contested, "the user's edit").unwrap();
            if chat.turn() == 0 { Say::bash("echo 1 > a; echo 2 > b") } else { Say::text("Done.") }
        }
    });
    let run = Lab::new(&student, "").run(&["solve", "--dir", job.path().to_str().unwrap(), "--apply", "job"]);
    assert!(
        run.code == Some(1)
            && run.stderr.contains("b changed while the agent worked")
            && run.stdout.contains("+++ b/a")
    );
    assert!(
        !job.path().join("a").exists() && std::fs::read_to_string(contested).unwrap() == "the user's edit"
    );
}

#[test]
fn solving_in_the_project_shows_the_student_no_task() {
    let student =
        Student::start(
            |chat| if chat.turn() == 0 { Say::bash("ls; grep -r job .") } else { Say::text("Done.") },
        );
    let lab = Lab::with_splits(&student, "", [1, 3, 1, 0]);
    lab.ok(&["solve", "Look around."]);
    let seen = student.requests()[1].to_string();
    assert!(seen.contains("evolve.toml") && !seen.contains("test-0"), "{seen}");
}
