//! Pi from the command line: trials under it, and an export used by it with nothing of evolve's between.

use std::path::Path;

use evolve::harness::Phase;
use evolve::sandbox::{self, Command, Environment, Role, SandboxConfig, Sandboxes};
use serde_json::{Value, json};

use super::pi::kit;
use crate::harness::{block, stock_blocks};
use crate::support::student::{Say, Student};
use crate::task_folder::write;

/// Runs the real binary, and returns its JSON lines.
fn evolve(project: &Path, arguments: &[&str]) -> Vec<Value> {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_evolve"));
    let output = command.arg("-C").arg(project).arg("--json").args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_project_can_run_its_trials_in_pi() {
    if kit().is_none() {
        return;
    }
    let student = Student::start(|chat| match chat.last().as_str() {
        "Make the file." if chat.system().contains("inside pi") => Say::bash("touch done"),
        _ => Say::text("Done."),
    });
    let project = tempfile::tempdir().unwrap();
    let config = format!(
        "[student]\napi = 'openai'\nmodel = 'm'\nbase_url = '{}'\n[run]\nagent = 'pi'\n",
        student.base_url()
    );
    let nudge = "let n = 0; \
                 pi.on('agent_end', () => { if (!n++) pi.sendUserMessage('Make the file.', { deliverAs: 'followUp' }) })";
    for (path, content) in [
        ("evolve.toml", config.as_str()),
        ("harness/extensions/nudge.ts", &block(Phase::A, nudge)),
        ("tasks/one/task.toml", ""),
        ("tasks/one/instruction.md", "Think."),
        ("tasks/one/environment/Dockerfile", "FROM debian\nWORKDIR /app\n"),
        ("tasks/one/tests/test.sh", &crate::task_folder::passes_if("[ -e done ]")),
    ] {
        write(&project.path().join(path), content);
    }
    let status = |options: &[&str]| {
        let lines = evolve(project.path(), &[&["run", "--attempts", "1"], options].concat());
        lines.into_iter().find(|line| line["task"] == "one").unwrap()["status"].clone()
    };
    assert_eq!(status(&["--harness", "start"]), "passed");
    assert_eq!(status(&["--harness", "start", "--agent", "native"]), "failed");
    assert_eq!(status(&["--harness", "bare", "--agent", "pi"]), "failed");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_exports_launcher_gives_plain_pi_every_stock_block() {
    let Some(kit) = kit() else { return };
    let folder = tempfile::tempdir().unwrap();
    let (project, export) = (folder.path().join("project"), folder.path().join("export"));
    write(&project.join("evolve.toml"), "");
    write(&project.join("harness/AGENTS.md"), "Check twice.");
    for (name, source) in stock_blocks() {
        write(&project.join(format!("harness/extensions/{name}.ts")), &source);
    }
    evolve(&project, &["export", export.to_str().unwrap(), "--harness", "start"]);

    let student = Student::start(|chat| match chat.turn() {
        0..4 => Say::bash("touch a; false"),
        4 => Say::call("finish", json!({})),
        _ => Say::text("Done."),
    });
    // The network is the host's, so that Pi can reach the scripted student on loopback.
    let sandboxes = Sandboxes::new(&SandboxConfig { allow_network: true, ..SandboxConfig::default() });
    let sandbox =
        sandboxes.start(&Environment { network: true, ..Environment::empty("/srv/job") }).await.unwrap();
    sandbox::upload(&*sandbox, Role::Agent, std::fs::read(&kit.path).unwrap(), "/opt/pi").await.unwrap();
    sandbox::upload(&*sandbox, Role::Agent, sandbox::pack(&export).unwrap(), "/opt/an export").await.unwrap();
    let provider = json!({"api": "openai-completions", "baseUrl": student.base_url(), "apiKey": "none", "models": [{"id": "m"}]});
    let script = "mkdir -p ~/.pi/agent && cat >~/.pi/agent/models.json && \
                  PI_PROGRAM=/opt/pi/pi/run '/opt/an export/run-pi' --model local/m --offline --print Go </dev/null";
    let stdin = json!({"providers": {"local": provider}}).to_string().into_bytes();
    assert_eq!(sandbox.exec(Command { stdin, ..Command::new(script) }).await.unwrap().text(), "Done.\n");

    let history = student.requests().pop().unwrap().to_string();
    for sign in [
        "Check twice.",
        "An example of good work",
        "First look at the files",
        "failed the same way",
        "your last change is unchecked",
        "The last command failed",
    ] {
        assert!(history.contains(sign), "{sign}");
    }
}
