//! One conformance suite, run against every engine.

use std::time::Duration;

use evolve::sandbox::{Command, Environment, Kind, Role, Sandbox, SandboxConfig, SandboxError, Sandboxes};

async fn start(kind: Kind) -> Box<dyn Sandbox> {
    let sandboxes = Sandboxes::new(&SandboxConfig { kind, ..SandboxConfig::default() });
    sandboxes.start(&Environment::empty("/work")).await.unwrap()
}

async fn say(sandbox: &dyn Sandbox, role: Role, script: &str) -> String {
    sandbox.exec(Command { role, ..Command::new(script) }).await.unwrap().text()
}

#[tokio::test]
async fn commands_give_their_output_and_exit_code() {
    let sandbox = start(Kind::Local).await;
    let output = sandbox.exec(Command::new("pwd; printf err >&2; exit 7")).await.unwrap();
    assert_eq!((output.text().as_str(), output.exit_code), ("/work\nerr", Some(7)));
    let stdin: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    let output = sandbox.exec(Command { stdin: stdin.clone(), ..Command::new("cat") }).await.unwrap();
    assert!(output.bytes == stdin);
}

#[tokio::test]
async fn a_timeout_kills_the_command_and_spares_earlier_servers() {
    let sandbox = start(Kind::Local).await;
    say(&*sandbox, Role::Agent, "sleep 1000 & echo $! >server").await;
    let command = Command::new("trap '' TERM; echo $$ >loop; echo begun; while :; do :; done");
    let output = sandbox.exec(Command { timeout: Duration::from_secs(1), ..command }).await.unwrap();
    assert_eq!((output.text().as_str(), output.exit_code), ("begun\n", None));
    let alive = "for name in server loop; do kill -0 $(<$name) 2>/dev/null && echo $name; done";
    assert_eq!(say(&*sandbox, Role::Verifier, alive).await, "server\n");
}

#[tokio::test]
async fn stopping_is_never_blamed_on_the_agent() {
    let sandbox = start(Kind::Local).await;
    sandbox.stop().await;
    assert!(matches!(sandbox.exec(Command::new("true")).await, Err(SandboxError::Rig(_))));
}
