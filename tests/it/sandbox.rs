//! One conformance suite, run against every engine.

use std::time::Duration;

use evolve::sandbox::{
    Command, Environment, Kind, Role, Sandbox, SandboxConfig, SandboxError, Sandboxes, pack, quote, upload,
};

use crate::task_folder::{TaskFolder, on_every_engine, sandboxes, say, write};

on_every_engine!(
    commands_give_their_output_and_exit_code,
    input_and_output_may_be_any_bytes,
    only_the_end_of_long_output_is_kept,
    text_stays_text,
    commands_leave_no_state_in_the_shell,
    a_timeout_kills_the_command_and_spares_earlier_servers,
    dropping_a_command_kills_it,
    background_jobs_neither_block_nor_pollute,
    ordinary_cleanup_commands_do_not_break_the_sandbox,
    killing_everything_is_the_agents_doing,
    a_stopped_sandbox_is_the_rigs_doing,
    the_host_is_out_of_reach,
    host_variables_enter_only_when_listed,
    sandboxes_share_nothing,
    folders_are_uploaded_whole,
    memory_is_limited,
    copy_and_env_mean_what_they_do_in_docker,
    the_health_check_comes_before_the_agent,
);

async fn start(kind: Kind) -> Box<dyn Sandbox> {
    sandboxes(kind).start(&Environment::empty("/work")).await.unwrap()
}

/// Prints the name of each pid file whose process is alive. In a container, the dead may linger as zombies.
const ALIVE: &str = r#"for name in *.pid; do
    grep -qs '^State:.[^Z]' /proc/$(<$name)/status && echo ${name%.pid}; done"#;

async fn commands_give_their_output_and_exit_code(kind: Kind) {
    let sandbox = start(kind).await;
    let output = sandbox.exec(Command::new("pwd; printf err >/dev/stderr; exit 7")).await.unwrap();
    assert_eq!((output.text().as_str(), output.exit_code), ("/work\nerr", Some(7)));
    // A shell's background job ignores SIGINT, and so does all that it starts.
    let interrupted = std::process::Command::new("sh").args(["-c", "kill -INT $$"]).status().unwrap();
    let on_interrupt = if kind == Kind::Local && interrupted.success() { 0 } else { 130 };
    for (script, code) in
        [("kill -INT $$", on_interrupt), ("kill 0", 143), ("if", 2), ("nonesuch", 127), ("cat", 0), ("", 0)]
    {
        assert_eq!(sandbox.exec(Command::new(script)).await.unwrap().exit_code, Some(code), "{script}");
    }
    assert_eq!(say(&*sandbox, Role::Agent, "yes | head -n 1").await, "y\n");
}

async fn input_and_output_may_be_any_bytes(kind: Kind) {
    let sandbox = start(kind).await;
    let stdin: Vec<u8> = (0..=255).cycle().take(300_001).collect();
    let output = sandbox.exec(Command { stdin: stdin.clone(), ..Command::new("cat") }).await.unwrap();
    assert!(output.bytes == stdin);
    let unread = Command { stdin: b"touch ran\n".repeat(50_000), ..Command::new("true") };
    assert!(sandbox.exec(unread).await.unwrap().succeeded());
    assert_eq!(say(&*sandbox, Role::Agent, "ls . /ran 2>/dev/null; cat").await, ".:\n");
}

async fn only_the_end_of_long_output_is_kept(kind: Kind) {
    let sandbox = start(kind).await;
    let command = Command::new("head -c 5000000 /dev/zero; printf end");
    let output = sandbox.exec(Command { keep_bytes: 4, ..command }).await.unwrap();
    assert_eq!((output.text().as_str(), output.total_bytes), ("\0end", 5_000_003));
    let endless = Command { keep_bytes: 2, timeout: Duration::from_millis(300), ..Command::new("yes") };
    assert_eq!(sandbox.exec(endless).await.unwrap().exit_code, None);
    assert_eq!(say(&*sandbox, Role::Agent, "echo next").await, "next\n");
}

async fn text_stays_text(kind: Kind) {
    let sandbox = start(kind).await;
    let text = "- 'a' \"b\" $(touch x) `y` \\ \n\r\t é \u{1} \u{7f} !!";
    let command = Command::new(format!(r#"printf %s "$TEXT" {}"#, quote(text)));
    let output = sandbox.exec(Command { env: vec![("TEXT".into(), text.into())], ..command }).await.unwrap();
    assert_eq!(output.text(), text.repeat(2));
    assert!(say(&*sandbox, Role::Agent, "echo a\0b").await.contains("NUL"));
    assert!(say(&*sandbox, Role::Agent, &"#".repeat(200_000)).await.contains("128 KiB"));
    assert!(say(&*sandbox, Role::Agent, "--version").await.contains("command not found"));
}

async fn commands_leave_no_state_in_the_shell(kind: Kind) {
    let sandbox = start(kind).await;
    say(&*sandbox, Role::Agent, "cd /; export A=1; set -e; exec >/dev/null").await;
    assert_eq!(say(&*sandbox, Role::Agent, "echo $PWD $A; ls /proc/$$/fd; true").await, "/work\n0\n1\n2\n");
    say(&*sandbox, Role::Agent, "rmdir /work").await;
    assert!(say(&*sandbox, Role::Agent, "mkdir /work").await.contains("/work is gone"));
    assert_eq!(say(&*sandbox, Role::Agent, "pwd").await, "/work\n");
}

async fn a_timeout_kills_the_command_and_spares_earlier_servers(kind: Kind) {
    let sandbox = start(kind).await;
    say(&*sandbox, Role::Agent, "sleep 1000 & echo $! >server.pid").await;
    let script =
        "trap '' TERM; sleep 1000 & echo $! >child.pid; echo $$ >loop.pid; printf begun; kill -STOP $$";
    let output =
        sandbox.exec(Command { timeout: Duration::from_secs(2), ..Command::new(script) }).await.unwrap();
    assert_eq!((output.text().as_str(), output.exit_code), ("begun", None));
    assert_eq!(say(&*sandbox, Role::Verifier, ALIVE).await, "server\n");
}

async fn dropping_a_command_kills_it(kind: Kind) {
    let sandbox = start(kind).await;
    let endless = sandbox.exec(Command::new("echo $$ >loop.pid; trap '' TERM; while :; do :; done"));
    assert!(tokio::time::timeout(Duration::from_secs(1), endless).await.is_err());
    assert_eq!(say(&*sandbox, Role::Agent, ALIVE).await, "");
}

async fn background_jobs_neither_block_nor_pollute(kind: Kind) {
    let sandbox = start(kind).await;
    let job = "(until [ -e go ]; do sleep 0.01; done; seq 200000 && touch printed) &";
    assert_eq!(say(&*sandbox, Role::Agent, job).await, "");
    let wait = "touch go; until [ -e printed ]; do sleep 0.01; done; echo mine";
    assert_eq!(say(&*sandbox, Role::Agent, wait).await, "mine\n");
}

async fn ordinary_cleanup_commands_do_not_break_the_sandbox(kind: Kind) {
    let sandbox = start(kind).await;
    for script in ["pkill -9 bash", "pkill -9 -f bash", "pkill -9 sleep", "rm -rf /tmp"] {
        say(&*sandbox, Role::Agent, script).await;
        let output = sandbox.exec(Command { stdin: "alive".into(), ..Command::new("cat") }).await.unwrap();
        assert_eq!(output.text(), "alive", "{script}");
    }
}

async fn killing_everything_is_the_agents_doing(kind: Kind) {
    let sandbox = start(kind).await;
    for script in ["kill -9 -1", "true"] {
        let result = sandbox.exec(Command::new(script)).await;
        assert!(matches!(result, Err(SandboxError::Killed)), "{result:?}");
    }
}

async fn a_stopped_sandbox_is_the_rigs_doing(kind: Kind) {
    let sandbox = start(kind).await;
    sandbox.stop().await;
    assert!(matches!(sandbox.exec(Command::new("true")).await, Err(SandboxError::Rig(_))));
}

async fn the_host_is_out_of_reach(kind: Kind) {
    let secret = tempfile::NamedTempFile::new().unwrap();
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let environment = Environment { network: true, ..Environment::empty("/work") };
    assert_eq!(sandboxes(kind).prepare(&environment).await.unwrap()["network"], "off");
    let sandbox = sandboxes(kind).start(&environment).await.unwrap();
    let script = format!(
        "exec 2>/dev/null; ls -d {} {}; echo >/dev/tcp/127.0.0.1/{} && echo connected
        cat /proc/*/environ /proc/*/cmdline | grep -a 'CARGO_PK[G]'",
        secret.path().display(),
        quote(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml")),
        server.local_addr().unwrap().port()
    );
    for role in [Role::Agent, Role::Verifier] {
        assert_eq!(say(&*sandbox, role, &script).await, "");
    }
}

async fn host_variables_enter_only_when_listed(kind: Kind) {
    let task = TaskFolder::new()
        .with("task.toml", "[environment.env]\nA = '${CARGO_PKG_NAME}'\nB = '${CARGO_PKG_VERSION:-none}'");
    let environment = task.load().environment;
    let refusal = sandboxes(kind).prepare(&environment).await.unwrap_err();
    assert!(refusal.message.contains("CARGO_PKG_NAME") && refusal.hint.unwrap().contains("pass_env"));
    let config = SandboxConfig { kind, pass_env: vec!["CARGO_PKG_NAME".into()], ..SandboxConfig::default() };
    let sandbox = Sandboxes::new(&config).start(&environment).await.unwrap();
    assert_eq!(say(&*sandbox, Role::Agent, "echo $A $B").await, "evolve none\n");
}

async fn sandboxes_share_nothing(kind: Kind) {
    let (first, second) = tokio::join!(start(kind), start(kind));
    say(&*first, Role::Agent, "touch {/work,/tmp,/dev/shm,~}/mark; sleep 987 &").await;
    let look = "ls {/work,/tmp,/dev/shm,~}/mark 2>/dev/null | wc -l; pgrep -cx -f 'sleep 987'";
    assert_eq!(say(&*first, Role::Verifier, look).await, "4\n1\n");
    assert_eq!(say(&*second, Role::Verifier, look).await, "0\n0\n");
}

async fn folders_are_uploaded_whole(kind: Kind) {
    let (sandbox, folder) = (start(kind).await, tempfile::tempdir().unwrap());
    write(&folder.path().join("a b/.hidden"), "text");
    std::os::unix::fs::symlink("a b/.hidden", folder.path().join("link")).unwrap();
    upload(&*sandbox, Role::Agent, pack(folder.path()).unwrap(), "/new/it's").await.unwrap();
    assert_eq!(
        say(&*sandbox, Role::Agent, "cd /new/it*; readlink link; cat link").await,
        "a b/.hidden\ntext"
    );
    assert!(upload(&*sandbox, Role::Agent, vec![1; 1024], "/new").await.is_err());
}

async fn memory_is_limited(kind: Kind) {
    let environment = Environment { memory_mb: Some(100), ..Environment::empty("/work") };
    let sandbox = sandboxes(kind).start(&environment).await.unwrap();
    for (megabytes, fits) in [(300, false), (20, true)] {
        let hog = Command::new(format!("python3 -c 'b\"x\" * ({megabytes} << 20)'"));
        assert_eq!(sandbox.exec(hog).await.unwrap().succeeded(), fits);
    }
}

async fn copy_and_env_mean_what_they_do_in_docker(kind: Kind) {
    let dockerfile = r#"ENV BASE=/srv GREETING="a  b" EMPTY=
ENV BASE=/other SEEN=$BASE PATH=/srv/bin:$PATH
ENV OLD style ${EMPTY:-with} spaces
WORKDIR $SEEN
WORKDIR site
COPY data .
COPY data/ kept/
COPY one.txt renamed
COPY one.txt kept
COPY *.txt many/
COPY ["two words.md", "../site/json/"]
COPY data/sub /srv/site/deep/er"#;
    let mut task =
        TaskFolder::new().dockerfile(dockerfile).with("environment/.dockerignore", "**/*.log\ntwo.txt\n");
    for name in
        ["data/a", "data/sub/b", "data/sub/c.log", "data/two.txt", "one.txt", "two.txt", "two words.md"]
    {
        task = task.with(&format!("environment/{name}"), name);
    }
    let script = r#"echo "$PWD|$BASE|$GREETING|$OLD|${PATH%%:*}"; find . -type f | LC_ALL=C sort | xargs"#;
    let expected = "/srv/site|/other|a  b|style with spaces|/srv/bin\n./a ./deep/er/b ./json/two words.md ./kept/a \
        ./kept/one.txt ./kept/sub/b ./kept/two.txt ./many/one.txt ./renamed ./sub/b ./two.txt\n";
    assert_eq!(say(&*task.start(kind).await, Role::Agent, script).await, expected);
}

async fn the_health_check_comes_before_the_agent(kind: Kind) {
    let check = |retries| {
        let table = format!(
            "command = 'echo >>tries; [ $(wc -l <tries) = 3 ]'\ninterval_sec = 0\nretries = {retries}"
        );
        TaskFolder::new().with("task.toml", &format!("[environment.healthcheck]\n{table}"))
    };
    assert_eq!(say(&*check(3).start(kind).await, Role::Agent, "wc -l <tries").await, "3\n");
    let failed = sandboxes(kind).start(&check(2).load().environment).await;
    assert!(matches!(failed, Err(SandboxError::Rig(error)) if error.message.contains("health check")));
}
