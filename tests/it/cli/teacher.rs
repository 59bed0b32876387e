use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::CYCLE;
use crate::support::lab::{Lab, NUDGE, SOLVE, nudging_block, obedient};
use crate::support::server::Server;
use crate::support::student::{Say, Student};

pub fn proposal(name: &str, block: &str) -> String {
    format!(
        "<rationale>It stops too soon.</rationale>\n<file path=\"extensions/{name}.ts\">\n{block}\n</file>"
    )
}

pub fn served_by(teacher: &Student) -> String {
    format!("[teacher]\napi = 'openai'\nmodel = 'wise'\nbase_url = '{}'\n", teacher.base_url())
}

#[test]
fn no_marker_and_nothing_of_val_or_test_reaches_the_teacher() {
    let student = Student::start(|chat| {
        let everything = "zqid zqinstruction zqname.txt zqcontent zqexpected 987123";
        let held_out = !chat.instruction().contains("dev");
        match chat.turn() {
            0 if held_out => Say::bash("sqlite3 x; tac x").saying("zqheldout"),
            0 => Say::bash("cat zqname.txt; ls; pwd").saying(everything),
            1 => Say::bash(format!(
                "echo '{everything}' > zqname.txt; zqcontent --zqexpected -zq; git zqid; exit 42"
            )),
            2 => Say::bash(format!("cat <<zqid\n{everything}\nzqid\ncat /zqname.txt # zqcontent")),
            3 => Say::call("zqexpected", json!({"zqcontent": everything})),
            4 => Say::call("write", json!({"path": "zqname.txt", "content": everything, "zqid": 987123})),
            _ if chat.mentions(NUDGE) && !chat.mentions(SOLVE) => Say::bash(SOLVE),
            _ => Say::text(format!("Done: {everything}")),
        }
    });
    let teacher = Student::start(|chat| {
        match (chat.mentions("That is final"), chat.mentions("Why it was refused"), chat.mentions("- A1")) {
            (true, ..) => Say::text("It acted as meant."),
            (_, false, false) => Say::text(proposal("broken", "export default (")),
            (_, true, _) => Say::text(proposal("nudge", &nudging_block(NUDGE))),
            (_, _, true) => Say::text(proposal("idle", &nudging_block("Hm."))),
        }
    });
    let lab = Lab::new(&student, &served_by(&teacher));
    for (split, size) in [("dev", 2), ("val", 6), ("test", 1)] {
        let ids: Vec<String> = (0..size).map(|n| format!("zqid-{split}-{n}")).collect();
        for id in &ids {
            lab.add_task(id);
            lab.write(&format!("tasks/{id}/instruction.md"), format!("zqinstruction for {id}"));
            lab.write(&format!("tasks/{id}/task.toml"), "[metadata]\ncategory = 'zqcategory'\n");
            lab.write(&format!("tasks/{id}/environment/zqname.txt"), "zqcontent");
            lab.write(
                &format!("tasks/{id}/environment/Dockerfile"),
                "FROM x\nWORKDIR /zqdir\nCOPY zqname.txt .\n",
            );
            let test = lab.read(&format!("tasks/{id}/tests/test.sh")) + "echo expected zqexpected 987123\n";
            lab.write(&format!("tasks/{id}/tests/test.sh"), test);
        }
        lab.write(&format!("splits/{split}.txt"), ids.join("\n"));
    }
    let printed = lab.json(&["brief"])[0]["brief"].clone();
    let records = lab.json(&[&CYCLE[..], &["--cycles", "2"]].concat());
    assert_eq!([&records[0]["verdict"], &records[1]["verdict"]], ["accepted", "rejected"]);
    assert_eq!(records[0]["teacher"], "openai wise");

    let requests = teacher.requests();
    assert_eq!(requests.len(), 5, "a brief, a correction, a post-mortem, a brief and a post-mortem");
    let sent = Value::from(requests.clone()).to_string();
    for secret in ["zq", "987123", "exit 42", "sqlite3", "tac ", "p_value", " fixed,"] {
        assert!(!sent.contains(secret), "{secret} leaked");
    }
    assert!(
        sent.contains("bash: cat <path 1> ; ls ; pwd -> ok") && sent.contains("error: no_such_file"),
        "{sent}"
    );
    assert!(requests[3].to_string().contains("A1 (accepted), `extensions/nudge.ts`: It stops too soon."));
    assert_eq!(requests[0]["messages"].as_array().unwrap().last().unwrap()["content"], printed);
    assert_eq!(lab.json(&["show", "A1", "--brief"])[0]["brief"], printed);
    assert_eq!(lab.json(&["show", "A1"])[0]["post_mortem"], "It acted as meant.");
}

#[test]
fn corrections_are_bounded() {
    let (student, teacher) = (Student::start(obedient), Student::start(|_| Say::text("I would rather not.")));
    let lab = Lab::with_splits(&student, &served_by(&teacher), [1, 3, 1, 0]);
    let records = lab.json(&[&CYCLE[..], &["--cycles", "2"]].concat());
    assert_eq!([&records[0]["reason"], &records[1]["reason"]], ["malformed_proposal"; 2]);
    assert_eq!(teacher.requests().len(), 6);
}

#[test]
fn a_command_teacher_gets_the_brief_and_cannot_read_the_project() {
    let student = Student::start(obedient);
    let lab = Lab::with_splits(&student, "", [1, 6, 1, 0]);
    let (seen, reply, project) = (lab.outside("seen"), lab.outside("reply"), lab.path(""));
    std::fs::write(&reply, proposal("nudge", &nudging_block(NUDGE))).unwrap();
    let project = project.display();
    let script = format!(
        "cat - {project}/tasks/*/instruction.md {project}/splits/val.txt >> {seen}; ls {project}/archive . >> {seen}; cat {reply}"
    );
    lab.configure(&student, &format!("[teacher]\napi = 'command'\ncommand = ['sh', '-c', '{script}']\n"));
    let record = lab.json(&[&CYCLE[..], &["--cycles", "1"]].concat()).remove(0);
    assert_eq!((&record["verdict"], &record["teacher"]), (&json!("accepted"), &json!("command")));
    let seen = std::fs::read_to_string(seen).unwrap();
    assert!(
        seen.contains("0 of 1 trials passed") && !seen.contains("val-0") && !seen.contains("ledger"),
        "{seen}"
    );
}

#[test]
fn an_anthropic_teacher_is_sent_its_key_and_the_archive_is_not() {
    let reply = async |headers: axum::http::HeaderMap, Json(_): Json<Value>| {
        assert_eq!(headers["x-api-key"], "sk-secret");
        let content = json!([{"type": "text", "text": proposal("nudge", &nudging_block(NUDGE))}]);
        Json(
            json!({"type": "message", "role": "assistant", "content": content, "stop_reason": "end_turn", "usage": {}}),
        )
    };
    let (student, teacher) =
        (Student::start(obedient), Server::start(Router::new().route("/v1/messages", post(reply))));
    let settings = format!(
        "[teacher]\napi = 'anthropic'\nmodel = 'wise'\napi_key_env = 'WISE_KEY'\nbase_url = '{}'\n",
        teacher.url()
    );
    let lab = Lab::with_splits(&student, &settings, [1, 6, 1, 0]);
    assert!(lab.refused(&CYCLE).contains("WISE_KEY"));
    assert_eq!(student.requests().len(), 0);
    let output = lab
        .command(&[&CYCLE[..], &["--cycles", "1"]].concat())
        .env("WISE_KEY", "sk-secret")
        .output()
        .unwrap();
    assert!(
        String::from_utf8_lossy(&output.stdout)
            .contains("A1 accepted: extensions/nudge.ts (teacher: anthropic wise)"),
        "{output:?}"
    );
    assert!(!lab.git(&["log", "--all", "--patch"]).contains("sk-secret"));
}

#[test]
fn a_slip_in_the_setup_is_found_before_any_trial() {
    let student = Student::start(obedient);
    let lab = Lab::with_splits(
        &student,
        "[teacher]\napi = 'command'\ncommand = ['no-such-teacher']\n",
        [1, 3, 1, 0],
    );
    assert!(lab.refused(&CYCLE).contains("no-such-teacher"));
    lab.configure(&student, "");
    lab.write("teacher-prompts/phase-a.md", "{{tasks}}");
    assert!(lab.refused(&CYCLE).contains("unknown placeholder {{tasks}}"));
    assert_eq!(student.requests().len(), 0);
}
