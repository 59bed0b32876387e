//! Strict mode's mechanisms, one at a time. The student gives its replies in order, and then the turns run out.

use evolve::agent::strict::{self, Check, Entry, Options, Refusal, Tree};
use evolve::agent::{Ending, Limits, Step};
use evolve::harness::Phase;
use serde_json::{Value, json};

use super::{LIMITS, Run, Trial};
use crate::support::student::Say;

const MAIN: &str = r#"printf '#include <stdio.h>\n#include "n.h"\nint main(){printf("%%d",N);}\n' >main.c; echo '#define N 1' >n.h"#;

/// `settings` go into a strict.toml that allows a plan of one phase.
fn trial(setup: &str, settings: &str, replies: &[Value]) -> Trial {
    let say = |reply: &Value| Say::text(reply.as_str().map_or(reply.to_string(), str::to_owned));
    let trial = Trial::new(replies.iter().map(say));
    let fewest = if settings.contains("fewest_phases") { "" } else { "fewest_phases = 1\n" };
    Trial {
        harness: trial.harness.with_block("strict.toml", &format!("{fewest}{settings}")).unwrap(),
        limits: Limits { turns: replies.len() as u32, ..LIMITS },
        setup: setup.into(),
        ..trial
    }
}

impl Trial {
    async fn strict(&self, options: Options<'_>) -> Run {
        self.run(async |job, record| strict::run(job, options, record).await).await
    }
}

async fn walk(setup: &str, settings: &str, replies: &[Value]) -> Run {
    trial(setup, settings, replies).strict(Options::default()).await
}

fn plan(steps: Value) -> Value {
    json!({"steps": steps, "check": {"exists": "."}})
}

fn sh(command: &str) -> Value {
    json!({"tool": "run", "command": command})
}

fn write(path: &str, content: &str) -> Value {
    json!({"tool": "write", "path": path, "content": content})
}

fn prints(command: &str, text: &str) -> Value {
    json!({"run": command, "prints": text})
}

impl Run {
    fn entries(&self) -> Vec<&Entry> {
        self.pick(|step| if let Step::Plan(entry) = step { Some(entry) } else { None })
    }

    fn refusals(&self) -> Vec<Refusal> {
        self.pick(
            |step| if let Step::Plan(Entry::Refused { refusal, .. }) = step { Some(*refusal) } else { None },
        )
    }

    fn tree(&self) -> Vec<String> {
        let mut tree = Tree::default();
        self.entries().into_iter().for_each(|entry| tree.apply(entry));
        tree.lines().split_off(1)
    }

    fn question(&self, turn: usize) -> &str {
        self.requests[turn]["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap()
    }

    fn answer(&self) -> (bool, &str) {
        strict::conclusion(&self.steps).unwrap()
    }
}

#[tokio::test]
async fn a_step_keeps_its_assumptions_and_may_research_first() {
    let step = json!({"goal": "Save the code", "assumptions": ["it is short"], "check": {"exists": "code"}});
    let replies =
        [plan(json!([step])), json!({"research": "What is it?"}), sh("echo $((6*7))"), sh("touch code")];
    let run = walk("", "", &replies).await;
    assert!(run.question(3).contains("What is it?:\n42") && run.question(3).contains("Assumed: it is short"));
    assert_eq!(run.tree(), ["  [x] Save the code", "    [x] What is it?"]);
    assert_eq!((run.outcome.ending, run.answer().0), (Ending::Finished, true));
}

#[tokio::test]
async fn the_root_needs_its_phases_and_each_is_expanded_when_reached() {
    let replies = [
        sh("touch everything"),
        plan(json!(["one", "two", "three"])),
        sh("echo 1 >>log"),
        json!({"substeps": ["two a", "two b"]}),
        sh("echo 2a >>log"),
        sh("echo 2b >>log"),
        sh("echo 3 >>log"),
    ];
    let run = walk("", "fewest_phases = 3\nplan_tries = 3", &replies).await;
    assert_eq!(run.refusals(), [Refusal::Plan]);
    assert_eq!(run.shell("ls; cat log").await, "log\n1\n2a\n2b\n3\n");
    assert!(run.question(3).contains("Step: two\n") && run.question(3).contains("\nlog"));
}

#[tokio::test]
async fn a_stuck_leaf_and_a_stuck_root_grow_fixes_until_the_budget_blocks() {
    let whole = json!({"steps": [{"goal": "Make a", "check": {"exists": "a"}}], "check": {"exists": "b"}});
    let replies = [whole, sh("echo 1"), sh("touch a"), sh("echo 2"), sh("echo 3")];
    let run = walk("", "easy_tries = 1\nhard_tries = 1", &replies).await;
    let fix = |mark, goal| format!("  [{mark}] Make this work: {goal}");
    let expected = [
        "  [!] Make a".into(),
        fix('x', "Make a"),
        fix('!', "the task"),
        fix('!', "the task"),
        fix('>', "the task"),
    ];
    assert_eq!((run.tree(), run.outcome.ending), (expected.to_vec(), Ending::TurnLimit));
    let (verified, answer) = run.answer();
    assert!(!verified && answer.starts_with("Not done: stopped by turn limit."), "{answer}");
    assert!(
        answer.contains("Blocked at: Make this work: the task\nThe check that `b` exists fails"),
        "{answer}"
    );
}

#[tokio::test]
async fn observed_difficulty_replaces_the_prior() {
    let step = |goal: &str, difficulty: &str| json!({"goal": goal, "difficulty": difficulty, "check": {"exists": goal}});
    let tries_until_stuck = async |steps: Value, first: &[Value]| {
        let failures = (0..6).map(|n| sh(&format!("echo {n}")));
        let run =
            walk("", "", &Vec::from_iter([plan(steps)].into_iter().chain(first.to_vec()).chain(failures)))
                .await;
        let before_stuck =
            run.entries().into_iter().take_while(|entry| !matches!(entry, Entry::Stuck { .. }));
        before_stuck.filter(|entry| matches!(entry, Entry::Asked { .. })).count() - 1 - first.len()
    };
    assert_eq!(tries_until_stuck(json!([step("b", "hard")]), &[]).await, 5);
    assert_eq!(tries_until_stuck(json!([step("b", "easy")]), &[]).await, 2);
    assert_eq!(tries_until_stuck(json!([step("a", "hard"), step("b", "hard")]), &[sh("touch a")]).await, 2);
}

#[tokio::test]
async fn a_step_sees_its_closure_and_a_bounded_view_and_nothing_else() {
    let step =
        |goal: &str, consumes: &[&str]| json!({"goal": goal, "consumes": consumes, "produces": [goal]});
    let steps =
        json!([step("p", &[]), step("q", &["p", "big"]), step("r", &[]), step("s", &[]), step("t", &["q"])]);
    let note = |text: &str| json!({"tool": "note", "text": text});
    let replies = [plan(steps), note("FIRST"), note("SECOND"), note("UNRELATED"), note("LAST"), note("end")];
    let run = walk("seq 100000 >big; echo SECRET >other", "view_bytes = 500", &replies).await;
    let question = run.question(5);
    assert!(
        ["FIRST", "SECOND", "LAST", "big (its start):\n```\n1\n2"].iter().all(|it| question.contains(it)),
        "{question}"
    );
    assert!(!question.contains("UNRELATED") && !question.contains("SECRET") && question.len() < 1000);
}

#[tokio::test]
async fn an_input_with_no_source_is_repaired_or_refused_before_anything_runs() {
    let split =
        |input: &str| json!({"steps": [{"goal": "use", "consumes": input, "produces": ["x", "x"]}, "end"]});
    let replies = [plan(json!(["all"])), split("ghost.txt"), split("./Measurments.csv"), sh("ls"), sh("pwd")];
    let run = walk("echo 17,4 >measurements.csv", "", &replies).await;
    assert_eq!((run.refusals(), run.outputs().len()), (vec![Refusal::Dataflow], 2));
    assert!(
        run.question(2).contains("gives ghost.txt") && run.question(3).contains("17,4") && run.answer().0
    );
}

#[tokio::test]
async fn a_weakened_check_is_refused() {
    let step = json!({"goal": "Save 42", "check": prints("cat n", "42")});
    let checked = |command: &str, check: Value| json!({"command": command, "check": check});
    let replies = [
        plan(json!([step])),
        checked("echo 1 >n", json!({"exists": "n"})),
        checked("echo 2 >n", prints("cat n", "2")),
        checked("echo 3 >n", prints("echo 42", "42")),
        checked("echo 42 >n", prints("head n", "42")),
    ];
    let run = walk("", "easy_tries = 5\nrewrite_after = 9", &replies).await;
    assert_eq!((run.refusals(), run.turns()), (vec![Refusal::WeakerCheck; 2], 5));
    assert!(run.answer().1.contains("Verified: Save 42 (`head n` prints \"42\")"));
}

#[tokio::test]
async fn a_check_cannot_do_the_work_or_undo_it() {
    let step = json!({"goal": "Edit", "check": {"run": "echo forged >n; rm keep; false"}});
    let run = walk("echo old >n; touch keep", "", &[plan(json!([step])), sh("echo new >n")]).await;
    assert_eq!(run.shell("cat n; ls").await, "new\nkeep\nn\n");
}

#[tokio::test]
async fn a_stale_binary_never_passes_a_check() {
    let steps = json!(["Build", {"goal": "Change N", "check": prints("./app", "1")}]);
    let change = write("n.h", "#define N 2\n");
    let run = walk(MAIN, "", &[plan(steps.clone()), sh("gcc -o app main.c"), change.clone()]).await;
    assert_eq!((run.tree()[1].as_str(), run.shell("./app").await.as_str()), ("  [>] Change N", "2"));

    // Run again, this command would put the old source back.
    let run = walk("", "", &[plan(steps), sh(&format!("{MAIN}; gcc -o app main.c")), change]).await;
    assert_eq!(
        (run.tree()[1].as_str(), run.shell("ls; cat n.h").await.as_str()),
        ("  [>] Change N", "main.c\nn.h\n#define N 2\n")
    );
}

#[tokio::test]
async fn a_backup_is_not_rebuilt() {
    let replies = [plan(json!(["Back up", "Edit"])), sh("cp n n.bak; gzip -k n"), sh("echo new >n")];
    assert_eq!(walk("echo old >n", "", &replies).await.shell("cat n.bak; zcat n.gz").await, "old\nold\n");
}

#[tokio::test]
async fn a_later_edit_that_breaks_an_earlier_check_is_caught() {
    let step = |word: &str| json!({"goal": word, "check": {"run": format!("grep -q {word} f")}});
    let replies =
        [plan(json!([step("one"), step("two")])), sh("echo one >f"), sh("echo two >f"), sh("echo one >>f")];
    let run = walk("", "", &replies).await;
    assert_eq!((run.refusals(), run.answer().0), (vec![Refusal::Regression], true));
    assert!(run.question(3).contains("The earlier check that `grep -q one f` succeeds now fails"));

    let run = walk("", "", &replies[..3]).await;
    assert!(
        run.answer().1.contains("Not verified: one") && !run.answer().1.contains("Verified: "),
        "{:?}",
        run.answer()
    );
}

#[tokio::test]
async fn an_unchanged_failure_is_not_run_again() {
    let step = json!({"goal": "Try", "check": {"run": "echo check >>/tmp/runs; false"}});
    let (failing, idle) = (sh("echo call >>/tmp/runs; false"), json!({"tool": "note", "text": "hm"}));
    let run =
        walk("", "easy_tries = 5", &[plan(json!([step])), failing.clone(), failing, idle.clone(), idle])
            .await;
    assert_eq!(
        (run.shell("cat /tmp/runs").await.as_str(), run.refusals()),
        ("call\ncheck\n", vec![Refusal::Call])
    );
}

#[tokio::test]
async fn a_check_that_fails_alike_on_different_files_is_derived_again() {
    let step = json!({"goal": "Save", "check": {"run": "cat nn"}});
    let replies =
        [plan(json!([step])), write("n", "1"), write("n", "2"), json!({"check": "cat n"}), write("n", "3")];
    let run = walk("", "derive_after = 2\neasy_tries = 5", &replies).await;
    assert!(run.question(3).ends_with("passes only when this is done.") && run.answer().0);
    assert!(run.entries().contains(&&Entry::Checking {
        node: 1,
        check: Check::Runs("cat n".into()),
        derived: true
    }));
}

#[tokio::test]
async fn the_corrector_has_no_transcript_and_a_diverging_file_is_rewritten_once() {
    let step = json!({"goal": "Write f", "check": {"run": "wc -c <f; false"}});
    let tries = ["OLDEST", "SECOND!", "THIRD!!!", "FOURTH!!!", "FIFTH!!!!!"].map(|text| write("f", text));
    let settings = "rewrite_after = 2\nrewrites = 1\neasy_tries = 9\nhard_tries = 9";
    let run = walk("", settings, &[&[plan(json!([step]))], &tries[..]].concat()).await;
    assert!(run.question(2).contains("f:\n```\nOLDEST") && run.question(2).contains("exited with code 1\n6"));
    assert!(run.question(3).contains("Write f again from nothing.") && !run.question(3).contains("SECOND"));
    assert!(!run.requests[5].to_string().contains("THIRD") && !run.question(5).contains("from nothing"));
}

#[tokio::test]
async fn a_graded_oracle_keeps_the_best_state_and_ends_the_run_when_it_passes() {
    let options = Options { oracle: Some("echo score: $(cat n); [ $(cat n) = 9 ]"), ..Options::default() };
    let steps = json!(["a", "b", "c"]);
    let worse = sh("echo 2 >n; rm -r dir link; touch junk");
    let replies = [plan(steps.clone()), sh("echo 7 >n; mkdir -p dir/sub; ln -s n link; chmod 600 n"), worse];
    let run = trial("echo 0 >n", "", &replies).strict(options).await;
    assert_eq!(
        run.shell("cat link; stat -c %a n; find . | sort | xargs").await,
        "7\n600\n. ./dir ./dir/sub ./link ./n\n"
    );
    assert!(!run.answer().0);

    let run = trial("echo 0 >n", "", &[plan(steps), sh("echo 9 >n"), sh("echo 0 >n")]).strict(options).await;
    assert_eq!((run.turns(), run.answer().0), (2, true));
}

#[tokio::test]
async fn an_edit_that_breaks_the_build_is_rolled_back() {
    for build in
        [json!({"command": "ls", "check": {"compiles": "gcc -fsyntax-only main.c"}}), sh("gcc -o app main.c")]
    {
        let run = walk(MAIN, "", &[plan(json!(["Build", "Edit"])), build, write("n.h", "#define N (")]).await;
        assert_eq!(
            (run.refusals(), run.shell("cat n.h").await.as_str()),
            (vec![Refusal::BrokeBuild], "#define N 1\n")
        );
    }
}

#[tokio::test]
async fn quoting_errors_force_line_edits_and_every_tool_works() {
    let edit = |old: &str| json!({"tool": "edit", "args": {"path": "f", "oldText": old, "newText": "x"}});
    let replies = [
        plan(json!(["Change f", "Add", "Spoil", "Undo", "Read"])),
        edit("no"),
        edit("nor"),
        edit("b"),
        json!({"tool": "replace_lines", "path": "f", "first": 2, "last": 3, "content": "B"}),
        json!({"tool": "append", "path": "f", "content": "e"}),
        write("f", "spoilt"),
        json!({"tool": "revert"}),
        json!({"tool": "read", "path": "f"}),
    ];
    let run = walk("printf 'a\\nb\\nc\\nd\\n' >f", "easy_tries = 5", &replies).await;
    assert!(run.question(3).contains("2: b") && run.question(3).contains("replace_lines"));
    assert_eq!((run.refusals(), run.outputs().pop()), (vec![Refusal::Call], Some("a\nB\nd\ne\n")));
}

#[tokio::test]
async fn a_write_that_copies_a_sibling_is_refused() {
    let chapter = |from: u32| String::from_iter((from..from + 100).map(|n| format!("word{n} ")));
    let replies = [
        plan(json!(["1", "2"])),
        write("1.md", &chapter(0)),
        write("2.md", &chapter(5)),
        write("2.md", &chapter(90)),
    ];
    assert_eq!(walk("", "", &replies).await.refusals(), [Refusal::Call]);
    assert_eq!(walk("", "copy_share = 1", &replies).await.refusals(), []);
}

#[tokio::test]
async fn near_misses_are_read_and_no_decoding_is_constrained() {
    let replies = [
        json!("Here it is: ['a', 'b', 'c', 'd',]"),
        json!({"name": "bash", "arguments": {"command": "touch a"}}),
        json!({"size": "atomic", "call": {"tool": "write", "args": {"path": "b", "content": ""}}, "steps": ["x", "y"]}),
        json!("```bash\ntouch c; echo {1}\n```"),
        json!("{\"command\": \"rm a"),
        json!("I am done."),
        json!("```json\n{\"run\": \"touch d\"}\n```"),
    ];
    let run = walk("", "easy_tries = 3", &replies).await;
    assert_eq!(
        (run.shell("ls").await.as_str(), run.refusals()),
        ("a\nb\nc\nd\n", vec![Refusal::Unreadable; 2])
    );
    assert!(run.requests.iter().all(|it| it["tools"].is_null() && it["response_format"].is_null()));
}

#[tokio::test]
async fn a_step_above_the_threshold_is_split_whatever_the_model_says_and_passes_raise_the_threshold() {
    let step = |inputs: &[&str]| json!({"goal": "Join", "consumes": inputs});
    let options = Options { split_above: Some(2), ..Options::default() };
    let replies = [
        plan(json!([step(&["a", "b", "c"])])),
        sh("touch whole"),
        sh("touch whole"),
        sh("echo 1"),
        sh("echo 2"),
    ];
    let run = trial("touch a b c", "", &replies).strict(options).await;
    assert_eq!(
        run.tree()[1..],
        ["    [x] Join, as far as it concerns a, b", "    [x] Join, as far as it concerns c"]
    );
    assert_eq!(run.outputs(), ["1", "2"]);

    let replies = [plan(json!([step(&["a", "b"]), step(&["a", "b", "c"])])), sh("echo 1"), sh("echo 2")];
    assert_eq!(
        trial("touch a b c", "tracking_rate = 0.9", &replies).strict(options).await.outputs(),
        ["1", "2"]
    );
}

#[tokio::test]
async fn the_harness_sets_the_prompts_and_its_extensions_see_each_call() {
    let body = "pi.on('tool_call', (event: any) => event.input.command === 'rm f' ? { block: true, reason: 'Keep f.' } : undefined);
        pi.on('turn_end', () => { pi.sendMessage({ customType: 'tip', content: 'TIP', display: true }); });";
    let trial = trial("touch f", "act = 'GO ON'", &[plan(json!(["Tidy"])), sh("rm f"), sh("ls")]);
    let run = trial.with_block("keep", Phase::A, body).strict(Options::default()).await;
    assert_eq!(run.outputs(), ["Keep f.", "f"]);
    assert!(run.question(1).ends_with("GO ON") && run.question(2).contains("TIP"));
}
