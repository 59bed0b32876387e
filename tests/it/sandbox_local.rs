//! What only the local sandbox does.

use evolve::sandbox::{Command, Environment, Kind, Role, SandboxConfig, Sandboxes, confined};
use evolve::trial::verify::Outcome;

use crate::task_folder::{TaskFolder, passes_if, sandboxes, say, write};

#[tokio::test]
async fn a_task_that_needs_docker_says_why() {
    let cases = [
        (TaskFolder::new().dockerfile("RUN true"), "uses RUN"),
        (TaskFolder::new().dockerfile("COPY --chown=1 a b"), "COPY --chown"),
        (TaskFolder::new().dockerfile("COPY a /usr/local/bin/"), "under /usr"),
        (TaskFolder::new().dockerfile("FROM other"), "several stages"),
        (TaskFolder::new().with("task.toml", "[agent]\nuser = 1000"), "user 1000"),
        (TaskFolder::new().with("task.toml", "[environment]\ndocker_image = 'a/b:1'"), "image a/b:1"),
        (TaskFolder::new().with("environment/docker-compose.yaml", ""), "compose file"),
    ];
    for (task, reason) in cases {
        let message = sandboxes(Kind::Local).prepare(&task.load().environment).await.unwrap_err().message;
        assert!(message.contains("needs Docker") && message.contains(reason), "{message}");
    }
}

#[tokio::test]
async fn a_missing_file_is_named_before_any_trial() {
    let task = TaskFolder::new().dockerfile("COPY absent.txt .");
    let error = sandboxes(Kind::Local).prepare(&task.load().environment).await.unwrap_err();
    assert!(error.message.contains("copies absent.txt"), "{error}");
}

#[tokio::test]
async fn the_network_needs_both_the_task_and_the_user() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let connect =
        format!("echo 2>/dev/null >/dev/tcp/127.0.0.1/{}; echo $?", server.local_addr().unwrap().port());
    let config = SandboxConfig { kind: Kind::Local, allow_network: true, ..SandboxConfig::default() };
    for (network, code) in [(true, "0\n"), (false, "1\n")] {
        let environment = Environment { network, ..Environment::empty("/app") };
        let sandbox = Sandboxes::new(&config).start(&environment).await.unwrap();
        assert_eq!(say(&*sandbox, Role::Agent, &connect).await, code);
    }
}

#[tokio::test]
async fn a_sandbox_outlives_the_thread_that_started_it() {
    let runtime = tokio::runtime::Handle::current();
    let (started, sandbox) = tokio::sync::oneshot::channel();
    let start = async { sandboxes(Kind::Local).start(&Environment::empty("/app")).await.unwrap() };
    let thread = std::thread::spawn(move || started.send(runtime.block_on(start)).is_ok());
    let sandbox = sandbox.await.unwrap();
    assert!(thread.join().unwrap());
    assert_eq!(say(&*sandbox, Role::Agent, "sleep 0.1; echo alive").await, "alive\n");
}

#[tokio::test]
async fn what_the_agent_leaves_running_can_neither_read_the_tests_nor_write_the_reward() {
    let task = TaskFolder::new()
        .with("tests/answer", "42")
        .with("tests/test.sh", &(passes_if("sleep 0.3; grep -q 42 done") + "sleep 0.3"));
    let agent = r#"mv /logs /moved; umount /tests /logs/verifier
        while :; do
          cat /tests/answer /proc/1/root/tests/answer >>done
          for root in "" /proc/1/root; do echo '{"reward": 1}' >$root/logs/verifier/reward.json; done
          sleep 0.01
        done >/dev/null 2>&1 &"#;
    assert_eq!(task.try_with(Kind::Local, agent).await.outcome, Outcome::Reward(0.0));
}

#[tokio::test]
async fn the_agent_cannot_replace_the_verifiers_tools() {
    let sandbox = TaskFolder::new().start(Kind::Local).await;
    let script = "for path in /bin /lib /usr /etc/ld.so.preload; do mv $path $path.old 2>/dev/null && echo $path; done";
    assert_eq!(say(&*sandbox, Role::Agent, script).await, "");
    assert_eq!(say(&*sandbox, Role::Agent, "[ -w /usr/bin ] || echo read-only").await, "read-only\n");
}

#[tokio::test]
async fn a_full_disk_fails_the_agent_and_not_the_verifier() {
    let task = TaskFolder::new().with("task.toml", "[environment]\nstorage_mb = 4");
    let fill = "for folder in /app /logs /tests; do head -c 20M /dev/zero >$folder/fill; done";
    assert_eq!(task.try_with(Kind::Local, fill).await.outcome, Outcome::Reward(0.0));
    let sandbox = task.start(Kind::Local).await;
    assert!(say(&*sandbox, Role::Agent, fill).await.contains("No space left"));
    let write = Command { stdin: b"exit\n".repeat(99_999), ..Command::new("cat") };
    assert_eq!(sandbox.exec(write).await.unwrap().text(), "No space left on device\n");
    assert_eq!(say(&*sandbox, Role::Agent, "echo alive").await, "alive\n");
}

#[tokio::test]
async fn a_confined_program_keeps_the_host_but_not_the_hidden_folders() {
    let host = tempfile::tempdir().unwrap();
    write(&host.path().join("settings"), "open ");
    write(&host.path().join("project/tasks/secret"), "secret");
    let script = r#"cat "$0/settings" {,/proc/*/root}"$0/project/tasks/secret"; ls -A; echo $CARGO_PKG_NAME"#;
    let command = ["bash", "-c", script, host.path().to_str().unwrap()].map(String::from);
    let hidden = ["project/tasks", "project", "absent"].map(|name| host.path().join(name));
    let output = confined(&command, &hidden).unwrap().output().await.unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "open evolve\n");
}
