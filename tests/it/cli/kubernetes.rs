//! Whole runs on a real cluster. Each test has a namespace of its own.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::sync_channel;

use serde_json::{Value, json};

use crate::support::lab::{Lab, NUDGE, nudging_block, obedient};
use crate::support::student::{Say, Student};
use crate::task_folder::{IMAGE, has_kubernetes, registry};

fn kubectl(namespace: &str, arguments: &[&str], input: &str) -> String {
    let mut command = Command::new("kubectl");
    let mut child = command
        .args(["-n", namespace])
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "kubectl {arguments:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn settings(namespace: &str, more: &str) -> String {
    kubectl(namespace, &["create", "namespace", namespace], "");
    format!("[sandbox]\nkind = 'kubernetes'\n[sandbox.kubernetes]\nnamespace = '{namespace}'\n{more}\n")
}

fn pods(namespace: &str) -> Vec<Value> {
    let listed: Value =
        serde_json::from_str(&kubectl(namespace, &["get", "pods", "-o", "json"], "")).unwrap();
    listed["items"].as_array().unwrap().clone()
}

fn wait_until(holds: impl Fn() -> bool) {
    assert!((0..240).any(|_| holds() || {
        std::thread::sleep(std::time::Duration::from_millis(500));
        false
    }));
}

#[test]
fn a_pod_deleted_or_evicted_mid_trial_changes_no_verdict_and_nothing_is_left() {
    if !has_kubernetes() {
        return;
    }
    const NAMESPACE: &str = "cycle";
    let upsets = AtomicUsize::new(0);
    let student = Student::start(move |chat| {
        if chat.turn() == 0 {
            return Say::bash("hostname");
        }
        let pod = chat.body["messages"][3]["content"].as_str().unwrap();
        if chat.turn() == 1 && chat.mentions("val-") {
            let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
            let url = format!("/api/v1/namespaces/{NAMESPACE}/pods/{pod}/eviction");
            match upsets.fetch_add(1, SeqCst) {
                0 => drop(kubectl(NAMESPACE, &["delete", "pod", pod], "")),
                2 => drop(kubectl(NAMESPACE, &["create", "--raw", &url, "-f", "-"], &eviction.to_string())),
                _ => return obedient(chat),
            }
            return Say::bash("sleep 600");
        }
        obedient(chat)
    });
    let lab = Lab::with_splits(
        &student,
        &settings(NAMESPACE, "[gate]\nrule = 'fixed'\nreplay = false"),
        [1, 3, 1, 0],
    );

    // With no more rights than the manual grants.
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/kubernetes.md")).unwrap();
    kubectl(
        NAMESPACE,
        &["apply", "-f", "-"],
        manual.split("```yaml").nth(1).unwrap().split("```").next().unwrap(),
    );
    let mut config: Value =
        serde_json::from_str(&kubectl(NAMESPACE, &["config", "view", "--raw", "-o", "json"], "")).unwrap();
    config["users"][0]["user"]["token"] =
        kubectl(NAMESPACE, &["create", "token", "evolve"], "").trim().into();
    lab.write("kubeconfig", config.to_string());

    lab.write("nudge.ts", nudging_block(NUDGE));
    let mut cycle = lab.command(&["cycle", "--phase", "A", "--block", "nudge.ts", "--json"]);
    let run =
        crate::support::lab::Run::from(cycle.env("KUBECONFIG", lab.path("kubeconfig")).output().unwrap());
    let record = run.lines().pop().unwrap_or_else(|| panic!("{}", run.stderr));
    assert_eq!(
        json!([record["verdict"], record["fixed"], record["broken"], record["dropped"]]),
        json!(["accepted", 3, 0, 0])
    );
    assert_eq!(lab.json(&["status"])[0]["invalid"], 2);
    wait_until(|| pods(NAMESPACE).is_empty());
}

#[test]
fn an_orphan_has_its_limits_and_no_token_and_stops_by_itself() {
    if !has_kubernetes() {
        return;
    }
    const NAMESPACE: &str = "orphan";
    let (arrive, arrived) = sync_channel(10);
    let student = Student::start(move |_| {
        arrive.send(()).unwrap();
        Say::bash("sleep 600")
    });
    let lab = Lab::with_splits(&student, &settings(NAMESPACE, "deadline_seconds = 25"), [1, 0, 0, 0]);
    lab.write("tasks/dev-0/task.toml", "[environment]\ncpus = 0.5\nmemory_mb = 300");
    let mut run = lab.command(&["run", "--harness", "bare"]).spawn().unwrap();
    arrived.recv().unwrap();
    run.kill().unwrap();
    run.wait().unwrap();
    let live =
        || pods(NAMESPACE).into_iter().find(|pod| pod["metadata"]["deletionTimestamp"].is_null()).unwrap();
    let spec = &live()["spec"];
    assert_eq!(spec["containers"][0]["resources"]["limits"], json!({"cpu": "500m", "memory": "300Mi"}));
    assert_eq!(spec["automountServiceAccountToken"], false);
    assert!(kubectl(NAMESPACE, &["get", "networkpolicy"], "").contains("evolve.network=off"));
    wait_until(|| live()["status"]["reason"] == "DeadlineExceeded");
    lab.ok(&["doctor"]);
    wait_until(|| pods(NAMESPACE).is_empty());
}

#[test]
fn an_image_that_needs_building_is_pushed_and_keeps_its_user() {
    if !has_kubernetes() {
        return;
    }
    let student = Student::start(|chat| match chat.turn() {
        0 => Say::bash("[ $(id -un):$HOME:$PWD = worker:/home/worker:/home/worker ] && touch done"),
        _ => Say::text("Done."),
    });
    let settings = settings("built", "");
    let lab = Lab::with_splits(&student, &settings, [1, 0, 0, 0]);
    lab.write(
        "tasks/dev-0/environment/Dockerfile",
        format!("FROM {IMAGE}\nRUN useradd -m worker\nUSER worker\nWORKDIR /home/worker\n"),
    );
    assert!(lab.refused(&["run"]).contains("set registry"));
    lab.configure(&student, &format!("{settings}registry = '{}'", registry().unwrap()));
    assert_eq!(lab.json(&["run", "--harness", "bare"])[0]["status"], "passed");
}
