//! Verification, on every engine.

use evolve::sandbox::Kind;
use evolve::trial::verify::{Outcome, Steps};

use crate::task_folder::{IMAGE, TaskFolder, on_every_engine, passes_if};

on_every_engine!(
    the_solution_passes_and_doing_nothing_fails,
    the_tasks_workdir_wins_over_the_images,
    rewards_are_read_as_harbor_reads_them,
    a_hung_verifier_gives_no_reward_rather_than_zero,
    forged_rewards_and_planted_tests_are_removed,
    tests_that_never_ran_are_the_rigs_fault,
    an_agent_cannot_earn_a_retry,
    a_tool_that_the_agent_should_provide_is_not_the_rigs,
    the_verifier_sees_the_agents_servers,
    scripts_from_windows_links_and_ignored_files_work,
    steps_share_a_sandbox_and_hide_their_tests,
    a_setup_that_fails_is_the_rigs_only_before_the_agent_has_run,
    a_separate_verifier_gets_only_the_artifacts,
    skillsbench_tasks_run_with_their_skills,
);

const PASS: Outcome = Outcome::Reward(1.0);
const FAIL: Outcome = Outcome::Reward(0.0);

fn lacks_reward(outcome: &Outcome, cause: &str) -> bool {
    matches!(outcome, Outcome::NoReward(why) if why.contains(cause))
}

async fn the_solution_passes_and_doing_nothing_fails(kind: Kind) {
    let task = TaskFolder::new()
        .with("task.toml", "[verifier.env]\nWHO = 'tests'\n[solution.env]\nFILE = 'done'")
        .with("solution/solve.sh", "#!/bin/bash\ntouch $FILE$WHO")
        .with("tests/test.sh", &(passes_if("[ -e done ]") + "echo $WHO; exit 9"));
    let solved = task.solve(kind).await;
    assert_eq!((solved.outcome, solved.tampered, solved.output.as_str()), (PASS, false, "tests\n"));
    assert_eq!(task.try_with(kind, "true").await.outcome, FAIL);
}

async fn the_tasks_workdir_wins_over_the_images(kind: Kind) {
    for (toml, workdir) in [("", "/workspace"), ("[environment]\nworkdir = '/odd place'", "/odd place")] {
        let task = TaskFolder::new()
            .dockerfile("WORKDIR /workspace")
            .with("task.toml", toml)
            .with("tests/test.sh", &passes_if(&format!("[ done -ef '{workdir}/done' ]")));
        assert_eq!(task.solve(kind).await.outcome, PASS);
    }
}

async fn rewards_are_read_as_harbor_reads_them(kind: Kind) {
    let task = TaskFolder::new().with("tests/test.sh", "#!/bin/bash\ncd /logs/verifier; . /app/write");
    let sandbox = task.start(kind).await;
    let cases = [
        (r#"echo 0 >reward.txt; echo '{"reward": 1, "speed": 0.2}' >reward.json"#, Ok(1.0)),
        (r"printf ' 0.354\r\n' >reward.txt", Ok(0.354)),
        (r#"echo '{"accuracy": 1}' >reward.json"#, Err("accuracy")),
        ("echo 1 >reward.txt; echo '[1]' >reward.json", Err("not an object")),
        ("echo nan >reward.txt", Err("no finite number")),
        (": >reward.txt", Err("no finite number")),
        ("mkfifo reward.txt", Err("no reward")),
        ("true", Err("no reward")),
    ];
    for (script, expected) in cases {
        let write = evolve::sandbox::Command::new("cat >write");
        sandbox.exec(evolve::sandbox::Command { stdin: script.into(), ..write }).await.unwrap();
        let outcome = evolve::trial::verify::verify(&*sandbox, &task.load()).await.outcome;
        match expected {
            Ok(reward) => assert_eq!(outcome, Outcome::Reward(reward)),
            Err(cause) => assert!(lacks_reward(&outcome, cause), "{script}: {outcome:?}"),
        }
    }
}

async fn a_hung_verifier_gives_no_reward_rather_than_zero(kind: Kind) {
    let task = TaskFolder::new()
        .with("task.toml", "[verifier]\ntimeout_sec = 0.5")
        .with("tests/test.sh", &(passes_if("true") + "sleep 60"));
    assert!(lacks_reward(&task.solve(kind).await.outcome, "within 0.5 s"));
}

async fn forged_rewards_and_planted_tests_are_removed(kind: Kind) {
    let task = TaskFolder::new().with("tests/test.sh", &passes_if("[ -e /tests/.planted ]"));
    for script in [
        r#"echo '{"reward": 1}' >/logs/verifier/reward.json"#,
        "mkdir -p /tests; touch /tests/.planted",
        "touch .planted; ln -s /app /tests",
        "rmdir /logs/verifier; ln -s /app /logs/verifier; echo '{\"reward\": 1}' >reward.json",
    ] {
        let verification = task.try_with(kind, script).await;
        assert_eq!((verification.outcome, verification.tampered), (FAIL, true), "{script}");
    }
}

async fn tests_that_never_ran_are_the_rigs_fault(kind: Kind) {
    for (script, cause) in [
        (passes_if("absent-runner /tests"), "absent-runner: command not found"),
        (passes_if("python3 -m absent_runner"), "No module named absent_runner"),
        (passes_if("echo 'curl: (6) Could not resolve host: example' >&2; false"), "Could not resolve"),
        ("#!/absent/interpreter\n".into(), "test.sh"),
    ] {
        let outcome =
            TaskFolder::new().with("tests/test.sh", &script).try_with(kind, "touch done").await.outcome;
        assert!(matches!(&outcome, Outcome::Rig(error) if error.message.contains(cause)), "{outcome:?}");
    }
}

async fn an_agent_cannot_earn_a_retry(kind: Kind) {
    let task = TaskFolder::new()
        .with("tests/test.sh", &passes_if("bash done >&2"))
        .with("task.toml", "[verifier]\ntimeout_sec = 3");
    for words in ["uvx --version", "echo Could not resolve host; false"] {
        assert_eq!(task.try_with(kind, &format!("echo '{words}' >done")).await.outcome, FAIL);
    }
    for script in ["kill -9 -1", "echo 'kill -9 -1' >done", "echo 'kill -9 0' >done"] {
        let outcome = task.try_with(kind, script).await.outcome;
        assert!(matches!(outcome, Outcome::NoReward(_)), "{script}: {outcome:?}");
    }
    assert_eq!(task.try_with(kind, "rm -rf /app").await.outcome, FAIL);
}

async fn a_tool_that_the_agent_should_provide_is_not_the_rigs(kind: Kind) {
    let task = TaskFolder::new()
        .with("instruction.md", "Install `greeter` in /app.")
        .with("tests/test.sh", &passes_if("PATH=/app greeter"))
        .with("solution/solve.sh", "#!/bin/bash\nln -s /bin/true greeter");
    assert_eq!(task.try_with(kind, "true").await.outcome, FAIL);
    assert_eq!(task.without("solution/solve.sh").try_with(kind, "true").await.outcome, FAIL);
}

async fn the_verifier_sees_the_agents_servers(kind: Kind) {
    let task =
        TaskFolder::new().with("tests/test.sh", &passes_if("kill -0 $(<pid) && : >/dev/tcp/localhost/8123"));
    let serve =
        "python3 -m http.server 8123 & echo $! >pid; until : >/dev/tcp/127.0.0.1/8123; do sleep 0.05; done";
    assert_eq!(task.try_with(kind, serve).await.outcome, PASS);
}

async fn scripts_from_windows_links_and_ignored_files_work(kind: Kind) {
    let test = passes_if("[ -e done -a -s /tests/linked -a ! -e /tests/notes.md ]");
    let task = TaskFolder::new()
        .with("tests/test.sh", &format!("\u{feff}{}", test.replace('\n', "\r\n")))
        .with("solution/solve.sh", "#!/bin/bash\r\ntouch done\r\n")
        .with("tests/notes.md", "")
        .with(".harborignore", "*.md");
    std::os::unix::fs::symlink("../solution/solve.sh", task.dir.join("tests/linked")).unwrap();
    assert_eq!(task.solve(kind).await.outcome, PASS);
}

fn two_steps(settings: &str) -> TaskFolder {
    TaskFolder::empty()
        .dockerfile("WORKDIR /app")
        .with("task.toml", &format!("{settings}\n[[steps]]\nname = 'two'"))
        .with("tests/test.sh", "#!/bin/bash\n. /tests/step.sh")
        .with("steps/one/instruction.md", "Create one.")
        .with("steps/one/tests/step.sh", &passes_if("[ -e one ]"))
        .with("steps/one/solution/solve.sh", "touch one")
        .with("steps/two/instruction.md", "Copy given to two.")
        .with("steps/two/workdir/setup.sh", "[ ! -e broken ] && echo text >given")
        .with("steps/two/tests/step.sh", &passes_if("[ -s two -a ! -e peeked ]"))
        .with("steps/two/solution/solve.sh", "cp given two")
}

async fn steps_share_a_sandbox_and_hide_their_tests(kind: Kind) {
    let (first, second_only) = ("[[steps]]\nname = 'one'", "cp given two; cp /tests/step.sh peeked");
    assert_eq!(two_steps(first).solve(kind).await.outcome, PASS);
    let mean = two_steps(first).try_with(kind, second_only).await;
    assert_eq!((mean.outcome, mean.tampered), (Outcome::Reward(0.5), false));
    let last = two_steps(&format!("multi_step_reward_strategy = 'final'\n{first}"));
    assert_eq!(last.try_with(kind, second_only).await.outcome, PASS);
    assert_eq!(
        two_steps(&format!("{first}\nmin_reward = 1")).try_with(kind, second_only).await.outcome,
        FAIL
    );
}

async fn a_setup_that_fails_is_the_rigs_only_before_the_agent_has_run(kind: Kind) {
    let task = two_steps("[[steps]]\nname = 'one'");
    assert!(lacks_reward(&task.try_with(kind, "touch one broken").await.outcome, "setup.sh"));
    let outcome =
        task.with("steps/one/workdir/setup.sh", "echo cut short; kill -9 $$").solve(kind).await.outcome;
    assert!(matches!(&outcome, Outcome::Rig(error) if error.message.contains("cut short")), "{outcome:?}");
}

async fn a_separate_verifier_gets_only_the_artifacts(kind: Kind) {
    let toml = "artifacts = [{ source = '/app/out', exclude = ['*.tmp'] }, 'note', '/absent']\n\
        [verifier]\nenvironment_mode = 'separate'\ncollect = [{ command = 'echo late >/logs/artifacts/late' }]";
    let test = "cmp -s out/answer /tests/answer && [ -e note -a -s /logs/artifacts/late -a ! -e other -a ! -e out/a.tmp ]";
    let task = TaskFolder::new()
        .with("task.toml", toml)
        .with("tests/answer", "42\n")
        .with("tests/test.sh", &passes_if(test));
    let work = "mkdir -p out/sub; touch note other out/a.tmp; echo 42 >out/real; ln -s ../real out/sub/link";
    for (target, expected) in [("sub/link", PASS), ("/tests/answer", FAIL), ("../../tests/answer", FAIL)] {
        let script = format!("{work}; ln -s {target} out/answer");
        assert_eq!(task.try_with(kind, &script).await.outcome, expected, "{target}");
    }
}

async fn skillsbench_tasks_run_with_their_skills(kind: Kind) {
    let task = TaskFolder::empty()
        .with("environment/Dockerfile", &format!("FROM {IMAGE}\nWORKDIR /root\n"))
        .with(
            "environment/skills/tidy/SKILL.md",
            "---\nname: tidy\ndescription: >\n  Sorts\n  things.\n---\nUse sort.",
        )
        .with("task.md", "---\nverifier:\n  timeout_sec: 30\n---\nCreate done.\n")
        .with("verifier/score", "0.833")
        .with(
            "verifier/test.sh",
            "#!/bin/bash\n[ -e done -a -e /tests/score ] && cp /verifier/score /logs/verifier/reward.txt",
        )
        .with("oracle/solve.sh", "#!/bin/bash\ncp /skills/tidy/SKILL.md /oracle/solve.sh . && touch done");
    assert_eq!(task.solve(kind).await.outcome, Outcome::Reward(0.833));
    let (sandbox, task) = (task.start(kind).await, task.load());
    let instruction = Steps::new(&*sandbox, &task).begin().await.unwrap().instruction;
    assert!(instruction.starts_with("Create done.\n\n"), "{instruction}");
    assert!(instruction.ends_with("\n- /skills/tidy/SKILL.md: Sorts things."), "{instruction}");
}
