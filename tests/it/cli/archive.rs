use super::FIXED;
use crate::support::lab::{Lab, NUDGE, nudging_block, obedient};
use crate::support::student::Student;

fn evolved(student: &Student) -> Lab {
    let lab = Lab::with_splits(student, FIXED, [1, 3, 1, 0]);
    lab.offer("idle.ts", &nudging_block("Hm."));
    lab.offer("nudge.ts", &nudging_block(NUDGE));
    lab
}

#[test]
fn plain_git_reads_the_lineage() {
    let student = Student::start(obedient);
    let lab = evolved(&student);
    let main = lab.git(&["log", "--format=%s"]);
    assert!(main.starts_with("A2 accepted: extensions/nudge.ts\nstart: "), "{main}");
    assert!(
        lab.git(&["log", "--graph", "--all", "--oneline"])
            .contains("A1 rejected (no_gain): extensions/idle.ts")
    );
    assert_eq!(lab.git(&["rev-parse", "rejected/A1^"]), lab.git(&["rev-parse", "main^"]));
    assert!(lab.git(&["show", "rejected/A1:cycle/evidence.json"]).contains("val-0"));

    lab.git(&["gc", "--quiet"]);
    let hash = lab.json(&["lineage"])[0]["harness"].as_str().unwrap().to_owned();
    assert_eq!(lab.json(&["show", &hash[..6]])[0]["name"], "A1");
}

#[test]
fn a_backup_restores_everything_and_overwrites_nothing() {
    let student = Student::start(obedient);
    let lab = evolved(&student);
    let backup = lab.outside("backup.tar.gz");
    lab.ok(&["archive", "backup", &backup]);
    assert!(lab.refused(&["archive", "backup", &backup]).contains("already exists"));
    assert!(lab.refused(&["archive", "restore", &backup]).contains("already holds work"));

    let copy = Lab::new(&student, FIXED);
    ["dev-0", "val-0", "val-1", "val-2", "test-0"].iter().for_each(|id| copy.add_task(id));
    let whole = std::fs::read(&backup).unwrap();
    copy.write("cut.tar.gz", &whole[..whole.len() - 6]);
    assert!(copy.refused(&["archive", "restore", "cut.tar.gz"]).contains("cannot read the backup"));
    copy.ok(&["archive", "restore", &backup]);
    let trial = lab.json(&["show", "A2", "--trials"])[0]["id"].as_str().unwrap().to_owned();
    for args in [&["lineage"][..], &["status"], &["show", "A1"], &["trace", &trial]] {
        assert_eq!(copy.json(args), lab.json(args));
    }
    assert_eq!(copy.offer("third.ts", &nudging_block("Hm?"))["cycle"], "A3");
}

#[test]
fn a_format_from_a_later_release_is_refused() {
    let student = Student::start(obedient);
    let lab = Lab::with_splits(&student, "", [1, 3, 1, 0]);
    lab.ok(&["test", "seal"]);
    lab.write("splits/seal.json", "{\"format\": 99}");
    assert!(lab.refused(&["status"]).contains("upgrade evolve"));
}
