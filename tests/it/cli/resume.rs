use std::collections::HashSet;
use std::process::Child;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::CYCLE;
use super::teacher::{proposal, served_by};
use crate::support::lab::{Lab, NUDGE, Run, SOLVE, nudging_block, obedient};
use crate::support::student::{Chat, Say, Student};

fn teach(chat: &Chat) -> Say {
    match (chat.mentions("That is final"), chat.mentions("- A1")) {
        (true, _) => Say::text("So it went."),
        (_, false) => Say::text(proposal("idle", &nudging_block("Hm."))),
        (_, true) => Say::text(proposal("nudge", &nudging_block(NUDGE))),
    }
}

fn unsplit_lab(student: &Student, teacher: &Student) -> Lab {
    let lab = Lab::new(
        student,
        &format!("{}[split]\nattempts = 1\ndev = 1\nval = 6\ntest = 1\n", served_by(teacher)),
    );
    (0..8).map(|n| format!("job-{n}")).chain(["guard-0".to_owned()]).for_each(|id| lab.add_task(&id));
    lab
}

fn verdicts(records: &[Value]) -> Vec<Value> {
    records
        .iter()
        .map(|record| {
            json!([record["cycle"], record["reason"], record["harness"], record["p_value"], record["trials"]])
        })
        .collect()
}

/// The student's script reports each request on the receiver, then waits for the sender.
fn held_student() -> (Student, Receiver<()>, SyncSender<()>) {
    let ((arrive, arrived), (release, released)) = (sync_channel(100), sync_channel(100));
    let released = Mutex::new(released);
    let student = Student::start(move |_| {
        arrive.send(()).unwrap();
        released.lock().unwrap().recv().ok();
        Say::text("No.")
    });
    (student, arrived, release)
}

fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

#[test]
fn sigkill_at_any_stage_repeats_nothing_finished_and_archives_each_cycle_once() {
    let cycle = [&CYCLE[..], &["--cycles", "2", "--json"]].concat();
    let (student, teacher) = (Student::start(obedient), Student::start(teach));
    let unbroken = unsplit_lab(&student, &teacher);
    let expected = unbroken.ok(&cycle).lines();
    assert_eq!([&expected[0]["verdict"], &expected[1]["verdict"]], ["rejected", "accepted"]);
    let (trials, briefs) = (unbroken.json(&["status"])[0]["trials"].clone(), teacher.requests().len());

    // Kills are timed from a model's request, so that every run gets somewhere however slow the machine is.
    let (tick, ticks) = sync_channel(10_000);
    let asked = Arc::new(Mutex::new(Vec::new()));
    let student = Student::start({
        let tick = tick.clone();
        move |chat| (tick.send(()).ok(), obedient(chat)).1
    });
    let teacher = Student::start({
        let asked = asked.clone();
        move |chat| (asked.lock().unwrap().push(chat.last()), tick.send(()).ok(), teach(chat)).2
    });
    let lab = unsplit_lab(&student, &teacher);
    let mut random = fastrand::Rng::with_seed(11);
    let (mut kills, mut finished) = (0, HashSet::new());
    let records = loop {
        let mut child = lab.command(&cycle).spawn().unwrap();
        let mut waiting = random.u32(1..6);
        while waiting > 0 && child.try_wait().unwrap().is_none() {
            waiting -= u32::from(ticks.recv_timeout(Duration::from_millis(50)).is_ok());
        }
        std::thread::sleep(Duration::from_millis(random.u64(..60)));
        child.kill().unwrap();
        let run = Run::from(child.wait_with_output().unwrap());
        // A trial that was run again would be stored with another start or duration.
        let recorded: HashSet<String> = ["bare", "start"]
            .iter()
            .flat_map(|name| lab.json(&["show", name, "--trials"]))
            .filter(|trial| trial["purpose"] == "gate" || trial["purpose"] == "dev")
            .map(|trial| trial.to_string())
            .collect();
        assert!(recorded.is_superset(&finished));
        finished = recorded;
        if run.lines().len() == 2 {
            break run.lines();
        }
        assert_eq!(run.code, None, "{}", run.stderr);
        kills += 1;
        while ticks.try_recv().is_ok() {}
    };
    assert!(kills >= 5, "only {kills} kills");
    assert_eq!(verdicts(&records), verdicts(&expected));
    assert_eq!(verdicts(&lab.json(&["lineage"])), verdicts(&expected));
    assert_eq!(lab.json(&["status"])[0]["trials"], trials);
    assert_eq!(
        lab.git(&["log", "--all", "--format=%s"]).lines().filter(|subject| subject.starts_with('A')).count(),
        2
    );
    lab.git(&["fsck", "--strict"]);
    // Only a call that was cut off may be made again, and then at once.
    let mut asked = asked.lock().unwrap().clone();
    asked.dedup();
    assert_eq!(asked.len(), briefs);
}

#[test]
fn a_teachers_finished_reply_survives_a_kill() {
    let (tick, ticks) = sync_channel(10_000);
    let student = Student::start(move |chat| (chat.mentions("Hm.").then(|| tick.send(())), obedient(chat)).1);
    let teacher = Student::start(teach);
    let lab = Lab::with_splits(&student, &served_by(&teacher), [2, 6, 1, 0]);
    let cycle = [&CYCLE[..], &["--cycles", "1"]].concat();
    let mut child = lab.command(&cycle).spawn().unwrap();
    ticks.recv().unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(lab.json(&cycle).len(), 1);
    assert_eq!(teacher.requests().len(), 2, "one brief and one post-mortem");
    assert!(!student.requests().iter().any(|request| request.to_string().contains(SOLVE)));
}

#[test]
fn a_second_process_is_refused_while_reading_commands_work() {
    let (student, arrived, release) = held_student();
    let lab = Lab::with_splits(&student, "", [2, 3, 1, 0]);
    let mut first = lab.command(&CYCLE).spawn().unwrap();
    arrived.recv().unwrap();
    for args in [&CYCLE[..], &["run"], &["test", "open"]] {
        assert!(lab.refused(args).contains("already running"));
    }
    let status = lab.json(&["status"]).remove(0);
    assert_eq!(
        json!([status["running"], status["progress"]["stage"], status["progress"]["total"]]),
        json!([true, "A1: Dev evidence for start", 2])
    );
    for args in [
        &["lineage"][..],
        &["show"],
        &["tasks", "list"],
        &["export", &lab.outside("out")],
        &["archive", "backup", &lab.outside("backup")],
    ] {
        lab.ok(args);
    }
    first.kill().unwrap();
    first.wait().unwrap();
    drop(release);
    assert_eq!(lab.json(&["status"])[0]["running"], false);
}

#[test]
fn ctrl_c_keeps_the_trial_in_flight() {
    let (student, arrived, release) = held_student();
    let lab = Lab::with_splits(&student, "", [4, 0, 0, 0]);
    let mut child = lab.command(&["run", "--json"]).spawn().unwrap();
    arrived.recv().unwrap();
    signal(&child, Signal::INT);
    let mut stderr = std::io::BufRead::lines(std::io::BufReader::new(child.stderr.take().unwrap()));
    assert!(stderr.any(|line| line.unwrap().contains("Stopping after")));
    drop(release);
    assert!(stderr.any(|line| line.unwrap().contains("interrupted")));
    let run = Run::from(child.wait_with_output().unwrap());
    assert_eq!((run.lines().len(), student.requests().len()), (1, 1));
}
