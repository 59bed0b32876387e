//! Pi from the command line: trials under it, and an export used by it with nothing of evolve's between.

use evolve::harness::Phase;
use evolve::sandbox::{self, Command, Environment, Role, SandboxConfig, Sandboxes};
use serde_json::json;

use super::pi::kit;
use crate::harness::{block, stock_blocks};
use crate::support::lab::Lab;
use crate::support::student::{Say, Student};

#[test]
fn a_project_can_run_its_trials_in_pi() {
    if kit().is_none() {
        return;
    }
    let student = Student::start(|chat| match chat.last().as_str() {
        "Make the file." if chat.system().contains("inside pi") => Say::bash("touch done"),
        _ => Say::text("Done."),
    });
    let lab = Lab::with_splits(&student, "[run]\nagent = 'pi'\n", [1, 0, 0, 0]);
    let nudge = "let n = 0; \
                 pi.on('agent_end', () => { if (!n++) pi.sendUserMessage('Make the file.', { deliverAs: 'followUp' }) })";
    lab.write("harness/extensions/nudge.ts", block(Phase::A, nudge));
    let status = |options: &[&str]| lab.json(&[&["run"], options].concat())[0]["status"].clone();
    assert_eq!(status(&["--harness", "start"]), "passed");
    assert_eq!(status(&["--harness", "start", "--agent", "native"]), "failed");
    assert_eq!(status(&["--harness", "bare", "--agent", "pi"]), "failed");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_exports_launcher_gives_plain_pi_every_stock_block() {
    let Some(kit) = kit() else { return };
    let student = Student::start(|chat| match chat.turn() {
        0..4 => Say::bash("touch a; false"),
        4 => Say::call("finish", json!({})),
        _ => Say::text("Done."),
    });
    let lab = Lab::new(&student, "");
    lab.write("harness/AGENTS.md", "Check twice.");
    for (name, source) in stock_blocks() {
        lab.write(&format!("harness/extensions/{name}.ts"), source);
    }
    let export = lab.outside("export");
    lab.ok(&["export", &export, "--harness", "start"]);

    // The network is the host's, so that Pi can reach the scripted student on loopback.
    let sandboxes = Sandboxes::new(&SandboxConfig { allow_network: true, ..SandboxConfig::default() });
    let sandbox =
        sandboxes.start(&Environment { network: true, ..Environment::empty("/srv/job") }).await.unwrap();
    sandbox::upload(&*sandbox, Role::Agent, std::fs::read(&kit.path).unwrap(), "/opt/pi").await.unwrap();
    sandbox::upload(&*sandbox, Role::Agent, sandbox::pack(export.as_ref()).unwrap(), "/opt/an export")
        .await
        .unwrap();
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
