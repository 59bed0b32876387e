//! `evolve proxy` and `evolve trace --atif`, through the real binary.

use std::io::{BufRead, BufReader, Lines, Read};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use evolve::model::http_client;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::agent::pi::kit;
use crate::support::parts::has_part;
use crate::support::student::{Say, Student};

pub const TASK: &str = "count-poem-lines";

/// A process that ends with its test.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.0.kill());
        drop(self.0.wait());
    }
}

pub struct Evolve {
    pub process: Process,
    stdout: Lines<BufReader<ChildStdout>>,
}

impl Evolve {
    pub fn start(folder: &Path, arguments: &[&str]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_evolve"));
        command.current_dir(folder).arg("--json").args(arguments);
        let mut child =
            command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { stdout: BufReader::new(child.stdout.take().unwrap()).lines(), process: Process(child) }
    }

    pub fn next_record(&mut self) -> Value {
        let line = self.stdout.next().unwrap_or_else(|| panic!("{}", self.rest_of_stderr()));
        serde_json::from_str(&line.unwrap()).unwrap()
    }

    pub fn rest_of_stderr(&mut self) -> String {
        let mut text = String::new();
        self.process.0.stderr.as_mut().unwrap().read_to_string(&mut text).unwrap();
        text
    }

    /// The remaining records of a command that succeeds.
    pub fn finish(mut self) -> Vec<Value> {
        let records =
            self.stdout.by_ref().map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect();
        assert!(self.process.0.wait().unwrap().success(), "{}", self.rest_of_stderr());
        records
    }
}

/// `student` holds more lines of the `[student]` table.
pub fn project(base_url: &str, student: &str, run: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    Evolve::start(folder.path(), &["init"]).finish();
    let config = format!(
        "[student]\napi = 'openai'\nbase_url = '{base_url}'\n{student}\n[sandbox]\nkind = 'local'\n[run]\n{run}"
    );
    std::fs::write(folder.path().join("evolve.toml"), config).unwrap();
    folder
}

pub async fn complete(base_url: &str, body: &Value) -> (u16, Value) {
    let request = http_client().unwrap().post(format!("{base_url}/chat/completions")).json(body);
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap())
}

#[tokio::test]
async fn the_proxy_serves_the_projects_student_or_any_server_and_reports_its_repairs() {
    let student = Student::start(|_| Say::text(r#"[TOOL_CALLS]bash[ARGS]{"command":"ls"}"#));
    let (upstream, nowhere) = (student.base_url(), TempDir::new().unwrap());
    let project = project(&upstream, "", "");
    let proxies = [
        Evolve::start(project.path(), &["proxy", "--port", "0"]),
        Evolve::start(nowhere.path(), &["proxy", "--port", "0", "--base-url", &upstream]),
    ];
    let tools = json!([{"type": "function", "function": {"name": "bash"}}]);
    let chat = json!({"messages": [{"role": "user", "content": "Go."}], "tools": tools});
    for mut proxy in proxies {
        let (_, reply) = complete(proxy.next_record()["base_url"].as_str().unwrap(), &chat).await;
        assert_eq!(reply["choices"][0]["message"]["tool_calls"][0]["function"]["name"], "bash");
        assert_eq!(proxy.next_record()["repairs"], json!(["mistral_call"]));
    }
}

#[test]
fn a_key_is_never_read_unasked_for_a_server_that_is_not_the_providers_own() {
    let mock = super::mock::Mock::start(|_| super::mock::fine());
    let project = project(&mock.base_url(), "", "");
    let mut command = Command::new(env!("CARGO_BIN_EXE_evolve"));
    command.current_dir(&project).env("OPENAI_API_KEY", "secret").args(["run", TASK, "--harness", "bare"]);
    assert!(command.output().unwrap().status.success());
    assert_eq!((mock.requests().len(), mock.header("authorization")), (1, None));
}

/// Trials with repaired, broken and blocked calls, notices, overflow, a failed server, no student, and Pi.
fn trajectories() -> Vec<Value> {
    let student = Student::start(|chat| match chat.turn() {
        _ if chat.instruction().contains("shopping") => Say::status(400, "refused"),
        0 => Say::text("<think>Hm.</think><tool_call>{\"name\":\"ls\",\"arguments\":{}}</tool_call>"),
        1 => Say::text("<tool_call>{\"name\":\"bash\",\"arguments\":{\"command\":\"rm"),
        2..8 => Say::bash("false"),
        8 => Say::bash("wc -l < poem.txt > count.txt").saying("Counting."),
        9 => Say::text("Done."),
        _ => Say::status(400, "prompt too long"),
    });
    let project = project(&student.base_url(), "", "");
    let mut runs: Vec<&[&str]> = vec![
        &["run", TASK, "--harness", "start"],
        &["run", "append-shopping-item", "--harness", "bare"],
        &["run", TASK, "--agent", "oracle"],
        &["run", TASK, "--agent", "nop"],
    ];
    runs.extend(kit().map(|_| &["run", TASK, "--harness", "start", "--agent", "pi"][..]));
    let trajectory = |run: &[&str]| {
        let trial = Evolve::start(project.path(), run).next_record();
        Evolve::start(project.path(), &["trace", trial["id"].as_str().unwrap(), "--atif"]).finish().remove(0)
    };
    runs.into_iter().map(trajectory).collect()
}

#[test]
fn every_kind_of_trial_exports_as_atif() {
    let trajectories = trajectories();
    let statuses: Vec<_> = trajectories.iter().map(|trajectory| &trajectory["extra"]["status"]).collect();
    assert_eq!(statuses[..4], ["passed", "invalid", "passed", "failed"]);
    let (agent, steps) = (&trajectories[0]["agent"], &trajectories[0]["steps"]);
    assert_eq!(agent["model_name"], "default");
    assert_eq!(
        (&steps[2]["reasoning_content"], &steps[2]["extra"]["repairs"]),
        (&json!("Hm."), &json!(["tagged_call"]))
    );
    assert!(steps[2]["observation"]["results"][0]["content"].as_str().unwrap().contains("poem.txt"));
    assert!(steps[3]["tool_calls"][0]["extra"]["fault"].is_string());
    assert!(trajectories[0]["extra"]["block_actions"].is_array());
}

#[test]
fn harbors_validator_accepts_our_trajectories_and_names_a_bad_field() {
    let python = Path::new(env!("CARGO_MANIFEST_DIR")).join(".tools/harbor/bin/python");
    if !has_part(python.exists(), "scripts/install-harbor.sh") {
        return;
    }
    let validate = |trajectory: &Value| {
        let file = tempfile::Builder::new().suffix(".json").tempfile().unwrap();
        serde_json::to_writer(&file, trajectory).unwrap();
        let mut command = Command::new(&python);
        command.envs([("HARBOR_TELEMETRY", "0"), ("LITELLM_LOCAL_MODEL_COST_MAP", "True")]);
        let output =
            command.args(["-m", "harbor.utils.trajectory_validator"]).arg(file.path()).output().unwrap();
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    let mut trajectories = trajectories();
    for trajectory in &trajectories {
        let (is_valid, verdict) = validate(trajectory);
        assert!(is_valid, "{verdict}");
    }
    trajectories[0]["steps"][2]["metrics"] = "oops".into();
    let (is_valid, verdict) = validate(&trajectories[0]);
    assert!(!is_valid && verdict.contains("metrics"), "{verdict}");
}
