//! What only Docker does.

use evolve::sandbox::{Command, Kind, Role, SandboxError};
use evolve::trial::verify::Outcome;

use crate::task_folder::{IMAGE, TaskFolder, has_docker, passes_if, sandboxes, say};

pub fn docker(arguments: &[&str]) -> String {
    let output = std::process::Command::new("docker").args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

pub fn exists(container: &str) -> bool {
    !docker(&["ps", "-aq", "--filter", &format!("id={}", container.trim())]).is_empty()
}

#[tokio::test]
async fn auto_uses_docker_only_where_it_must() {
    if !has_docker() {
        return;
    }
    for (line, engine) in [("ENV A=1", "local"), ("RUN true", "docker")] {
        let task = TaskFolder::new().dockerfile(line);
        assert_eq!(sandboxes(Kind::Auto).prepare(&task.load().environment).await.unwrap()["engine"], engine);
    }
}

#[tokio::test]
async fn an_image_is_built_once_and_again_when_its_files_change() {
    if !has_docker() {
        return;
    }
    let task =
        TaskFolder::new().dockerfile("COPY file /\nRUN date +%N >>/file").with("environment/file", "a");
    let first = say(&*task.start(Kind::Docker).await, Role::Agent, "cat /file").await;
    assert_eq!(say(&*task.start(Kind::Docker).await, Role::Agent, "cat /file").await, first);
    let task = task.with("environment/file", "b");
    assert!(say(&*task.start(Kind::Docker).await, Role::Agent, "cat /file").await.starts_with('b'));
}

#[tokio::test]
async fn a_build_that_fails_or_hangs_is_explained() {
    if !has_docker() {
        return;
    }
    let failing = TaskFolder::new().dockerfile("RUN echo no $((6 * 7)) here; exit 3");
    let hanging =
        TaskFolder::new().dockerfile("RUN sleep 60").with("task.toml", "environment.build_timeout_sec = 1");
    for (task, cause) in [(failing, "no 42 here"), (hanging, "within 1 s")] {
        let error = sandboxes(Kind::Docker).prepare(&task.load().environment).await.unwrap_err();
        assert!(error.message.contains(cause) && error.hint.is_some(), "{error}");
    }
}

#[tokio::test]
async fn users_are_the_tasks_or_else_the_images() {
    if !has_docker() {
        return;
    }
    let task = TaskFolder::new()
        .dockerfile("RUN useradd -m worker\nUSER worker\nWORKDIR /home/worker")
        .with("task.toml", "[verifier]\nuser = 'nobody'");
    let sandbox = task.start(Kind::Docker).await;
    for (role, user) in [(Role::Agent, "worker"), (Role::Verifier, "nobody"), (Role::Root, "root")] {
        let output = sandbox.exec(Command { role, stdin: "!".into(), ..Command::new("whoami; cat") }).await;
        assert_eq!(output.unwrap().text(), format!("{user}\n!"));
    }
    assert_eq!(task.solve(Kind::Docker).await.outcome, Outcome::Reward(1.0));
    let task = task.with("task.toml", "[agent]\nuser = 'absent'");
    let refused = sandboxes(Kind::Docker).start(&task.load().environment).await;
    assert!(matches!(refused, Err(SandboxError::Rig(error)) if error.message.contains("absent")));
}

#[tokio::test]
async fn the_entrypoint_and_health_check_run_but_the_cmd_does_not() {
    if !has_docker() {
        return;
    }
    let task = TaskFolder::new().dockerfile(
        r#"ENTRYPOINT ["sh", "-c", "(sleep 0.5; touch /ready) & exec \"$@\"", "sh"]
        CMD ["touch", "/cmd"]
        HEALTHCHECK --interval=200ms --retries=100 CMD test -e /ready"#,
    );
    assert_eq!(
        say(&*task.start(Kind::Docker).await, Role::Agent, "ls /ready /cmd 2>/dev/null").await,
        "/ready\n"
    );
}

#[tokio::test]
async fn a_name_that_comes_to_mean_another_image_changes_the_conditions() {
    if !has_docker() {
        return;
    }
    let name = format!("evolve-test:{}", fastrand::u32(..));
    let task = TaskFolder::new().with("task.toml", &format!("environment.docker_image = '{name}'"));
    let facts = async || sandboxes(Kind::Docker).prepare(&task.load().environment).await.unwrap();
    docker(&["tag", IMAGE, &name]);
    let before = facts().await;
    assert_eq!(facts().await, before);
    let sandbox = task.start(Kind::Docker).await;
    docker(&["commit", "--pause=false", say(&*sandbox, Role::Agent, "hostname").await.trim(), &name]);
    assert_ne!(facts().await, before);
    docker(&["rmi", &name]);
}

#[tokio::test]
async fn a_prebuilt_image_gets_the_environments_files() {
    if !has_docker() {
        return;
    }
    let task = TaskFolder::new()
        .without("environment/Dockerfile")
        .with("environment/given.txt", "given")
        .with("task.toml", &format!("[environment]\ndocker_image = '{IMAGE}'\nworkdir = '/new'\ncpus = 512"));
    assert_eq!(say(&*task.start(Kind::Auto).await, Role::Agent, "cat /new/given.txt").await, "given");
}

#[tokio::test]
async fn what_the_image_has_at_tests_is_restored_and_is_no_tampering() {
    if !has_docker() {
        return;
    }
    let task = TaskFolder::new()
        .dockerfile("RUN mkdir /tests && echo 42 >/tests/answer\nWORKDIR /app")
        .with("tests/test.sh", &passes_if("cmp -s /tests/answer done"));
    let honest = task.try_with(Kind::Docker, "echo 42 >done").await;
    assert_eq!((honest.outcome, honest.tampered), (Outcome::Reward(1.0), false));
    let forged = task.try_with(Kind::Docker, "echo 43 | tee done /tests/answer").await;
    assert_eq!((forged.outcome, forged.tampered), (Outcome::Reward(0.0), true));
}

#[tokio::test]
async fn removing_the_verifiers_tools_earns_no_retry() {
    if !has_docker() {
        return;
    }
    for tool in ["tar", "bash", "head"] {
        let verification = TaskFolder::new().try_with(Kind::Docker, &format!("rm $(which {tool})")).await;
        assert!(matches!(verification.outcome, Outcome::NoReward(_)), "{tool}: {verification:?}");
    }
}

#[tokio::test]
async fn a_container_ended_from_outside_is_the_rigs_fault() {
    if !has_docker() {
        return;
    }
    for how in [&["rm", "-f"][..], &["kill"]] {
        let sandbox = TaskFolder::new().start(Kind::Docker).await;
        let id = say(&*sandbox, Role::Agent, "hostname").await;
        docker(&[how, &[id.trim()]].concat());
        assert!(matches!(sandbox.exec(Command::new("true")).await, Err(SandboxError::Rig(_))), "{how:?}");
    }
}

#[tokio::test]
async fn containers_go_when_dropped_or_when_their_process_has_died() {
    if !has_docker() {
        return;
    }
    let sandbox = TaskFolder::new().start(Kind::Docker).await;
    let live = say(&*sandbox, Role::Agent, "hostname").await;
    let owner = docker(&["inspect", "--format", r#"{{index .Config.Labels "evolve.owner"}}"#, live.trim()]);
    let mut dead = std::process::Command::new("true").spawn().unwrap();
    dead.wait().unwrap();
    let left_by = |machine: &str| {
        docker(&["create", "--label", &format!("evolve.owner={machine}/{}", dead.id()), IMAGE, "true"])
    };
    let (orphan, foreign) = (left_by(owner.rsplit_once('/').unwrap().0), left_by("another-machine"));
    TaskFolder::new().start(Kind::Docker).await.stop().await;
    assert_eq!([&live, &orphan, &foreign].map(|id| exists(id)), [true, false, true]);
    drop(sandbox);
    assert!(!exists(&live));
    docker(&["rm", &foreign]);
}

#[tokio::test]
async fn compose_services_reach_each_other_and_are_removed() {
    if !has_docker() {
        return;
    }
    let compose = r#"
services:
  main:
    depends_on: { web: { condition: service_healthy } }
    environment: ["HOST=${CARGO_PKG_NAME:-unset}", "LITERAL=$$A", "CARGO_PKG_NAME"]
    volumes: ["${HOST_VERIFIER_LOGS_PATH}:${ENV_VERIFIER_LOGS_PATH}", "shared:/shared"]
  web:
    build: ./web
    container_name: site
    ports: ["8000:8000"]
    healthcheck: { test: ["CMD", "bash", "-c", "echo >/dev/tcp/127.0.0.1/8000"], interval: 200ms, retries: 100 }
volumes: { shared: {} }
"#;
    let server = r#"RUN echo served >/page
        CMD ["python3", "-c", "import socket; s = socket.create_server(('', 8000))\nwhile 1: s.accept()[0].send(open('/page', 'rb').read())"]"#;
    let task = TaskFolder::new()
        .with("task.toml", "[environment]\nmemory_mb = 256\ncpus = 1\nenv = { PRICE = '$5 $B' }")
        .with("environment/docker-compose.yaml", compose)
        .with("environment/web/Dockerfile", &format!("FROM {IMAGE}\n{server}\n"));
    let sandbox = task.start(Kind::Auto).await;
    let script =
        "cat </dev/tcp/web/8000; cat </dev/tcp/site/8000; echo $PWD $HOST $LITERAL $PRICE $CARGO_PKG_NAME";
    assert_eq!(say(&*sandbox, Role::Agent, script).await, "served\nserved\n/app unset $A $5 $B\n");
    let id = say(&*sandbox, Role::Agent, "hostname").await;
    let name = docker(&["inspect", "--format", r#"{{index .Config.Labels "evolve.sandbox"}}"#, id.trim()]);
    assert_eq!(
        docker(&["network", "inspect", "--format", "{{.Internal}}", &format!("{name}_default")]),
        "true"
    );
    sandbox.stop().await;
    for list in [&["ps", "-a"][..], &["network", "ls"], &["volume", "ls"]] {
        assert_eq!(docker(&[list, &["-q", "--filter", &format!("name={name}")]].concat()), "");
    }
}

#[tokio::test]
async fn a_separate_verifier_may_have_its_own_image() {
    if !has_docker() {
        return;
    }
    let task = TaskFolder::new()
        .with("task.toml", "artifacts = ['/app/done']\n[verifier]\nenvironment_mode = 'separate'")
        .with("tests/test.sh", &passes_if("[ -e /app/done -a -e /tests/built ]"))
        .with("tests/Dockerfile", &format!("FROM {IMAGE}\nCOPY test.sh /tests/\nRUN touch /tests/built\n"));
    let facts = sandboxes(Kind::Auto).prepare(&task.load().environment).await.unwrap();
    assert_eq!([&facts["engine"], &facts["verifier engine"]], ["local", "docker"]);
    assert_eq!(task.solve(Kind::Auto).await.outcome, Outcome::Reward(1.0));
    assert_eq!(task.try_with(Kind::Auto, "true").await.outcome, Outcome::Reward(0.0));
}
