use super::*;
use crate::model::Enough;

const EXAMPLE_TURNS: usize = 4;

fn tools() -> Vec<ToolSpec> {
    let tool = |name: &str, properties: Value, required: &[&str]| ToolSpec {
        name: name.into(),
        description: format!("About {name}."),
        parameters: json!({ "type": "object", "properties": properties, "required": required }),
    };
    let edits = json!({ "type": "array", "items": { "properties": { "old": {}, "new": {} }, "required": ["old", "new"] } });
    vec![
        tool("bash", json!({ "command": {} }), &["command"]),
        tool("read", json!({ "path": {}, "limit": {} }), &["path"]),
        tool("edit", json!({ "path": {}, "edits": edits }), &["path", "edits"]),
        tool("find", json!({ "pattern": {} }), &["pattern"]),
        tool("finish_task", json!({ "summary": {} }), &[]),
        tool("put", json!({ "path": {}, "line": { "type": "integer" }, "text": {} }), &[]),
    ]
}

fn reply(text: &str, finish: Finish) -> Reply {
    let message = Assistant { text: text.into(), ..Assistant::default() };
    with_call(Reply { message, finish, ..Reply::default() }, &tools())
}

fn texts(messages: Vec<Message>) -> Vec<(&'static str, String)> {
    let request = as_text(&Request { messages, tools: tools(), ..Request::default() });
    assert!(request.tools.is_empty());
    let turn = |message| match message {
        Message::User { text } => ("user", text),
        Message::Assistant(assistant) if assistant.calls.is_empty() => ("model", assistant.text),
        other => panic!("not plain text: {other:?}"),
    };
    request.messages.into_iter().skip(EXAMPLE_TURNS).map(turn).collect()
}

#[test]
fn shell_blocks_run_as_small_models_write_them() {
    let readme = "cat > a.md <<'EOF'\n```\nx\n```\nEOF";
    for (text, command) in [
        ("```bash\nls\n```", "ls"),
        ("First:\n\n```sh\nls\n```\nOutput:\n```\na.txt\n```", "ls"),
        ("Run ```Shell\r\nls\r\n```", "ls"),
        ("```\nfind . -exec rm {} +\n```", "find . -exec rm {} +"),
        ("Try ```ls -l``` now", "ls -l"),
        ("```bash\nls```", "ls"),
        ("```bash\nls\n", "ls"),
        ("1. List:\n   ```bash\n   ls\n   pwd\n   ```", "ls\npwd"),
        ("```console\n$ ls \\\n-l\na.txt\n$ cat <<E\nx\nE\nx\n```", "ls \\\n-l\ncat <<E\nx\nE"),
        ("```text\nnot a call\n```\n```bash\nread x\n```", "read x"),
        (&format!("```bash\n{readme}\n```"), readme),
        ("```bash\ncat <<EOF\nx\n```\nDone.", "cat <<EOF\nx"),
    ] {
        let calls = reply(text, Finish::Stop).message.calls;
        assert_eq!(json!(calls[0].arguments), json!({ "command": command }), "{text}");
        assert_eq!((calls.len(), calls[0].name.as_str(), &calls[0].fault), (1, "bash", &None), "{text}");
    }
}

#[test]
fn other_tools_are_callable() {
    for (text, name, arguments) in [
        ("```tool\nread {\"path\": \"a\"}\n```", "read", json!({ "path": "a" })),
        ("```read\n{\"path\": \"a\"}\n```", "read", json!({ "path": "a" })),
        ("```bash\nread(\"a\", 3)\n```", "read", json!({ "path": "a", "limit": 3 })),
        ("```bash\nfinish_task all done\n```", "finish_task", json!({ "summary": "all done" })),
        ("```bash\nput 'a b' 3 'x = 1'\n```", "put", json!({ "path": "a b", "line": 3, "text": "x = 1" })),
        ("```bash\nput a 3\n  x\ny\n```", "put", json!({ "path": "a", "line": 3, "text": "  x\ny" })),
        ("```tool\nread a b\n```", "read", json!({ "path": "a b" })),
        ("```bash\nfinish_task\n```", "finish_task", json!({})),
        ("```\nfinish_task \"ok\"\n```", "finish_task", json!({ "summary": "ok" })),
        ("```\n{\"name\": \"read\", \"arguments\": {\"path\": \"a\"}}\n```", "read", json!({ "path": "a" })),
    ] {
        let call = reply(text, Finish::Stop).message.calls.remove(0);
        assert_eq!((call.name.as_str(), json!(call.arguments), call.fault), (name, arguments, None));
    }
    assert!(reply("```tool\nread {path\n```", Finish::Stop).message.calls[0].fault.is_some());
}

#[test]
fn prose_is_not_a_call() {
    for text in ["Done.", "I ran `ls`.", "```bash\n```", "```text\n42\n```", "```"] {
        assert_eq!(
            reply(text, Finish::Stop).message,
            Assistant { text: text.into(), ..Assistant::default() }
        );
    }
}

#[test]
fn a_block_cut_off_never_runs() {
    for text in ["```bash\nrm -r build/cach", "```bash\ncat > a.md <<EOF\n```\nx", "```tool\nfinish_task"] {
        assert_eq!(reply(text, Finish::Length).message.calls[0].fault.as_deref(), Some(CUT_OFF));
    }
    let cut_later = reply("```bash\nls\n```\nThis lists the", Finish::Length);
    assert_eq!((&cut_later.message.calls[0].fault, cut_later.finish), (&None, Finish::Stop));
    assert_eq!(cut_later.repairs, ["text_after_call"]);
}

#[test]
fn history_is_what_the_model_wrote_with_roles_alternating() {
    let mut past = reply("Look:\n\n```sh\n$ ls\n```\na.txt", Finish::Stop).message;
    let result =
        Message::ToolResult { call_id: "1".into(), name: "bash".into(), text: "b\n".into(), is_error: false };
    let history = vec![Message::Assistant(past.clone()), result, Message::User { text: "Go on.".into() }];
    let expected = [("model", "Look:\n\n```sh\n$ ls\n```".into()), ("user", "Output:\nb\n\nGo on.".into())];
    assert_eq!(texts([vec![Message::User { text: "Task".into() }], history].concat())[1..], expected);

    past.calls[0].arguments.insert("command".into(), "pwd".into());
    let edited = texts(vec![Message::User { text: "Task".into() }, Message::Assistant(past)]);
    assert_eq!(edited[1].1, "Look:\n```bash\npwd\n```");
}

#[test]
fn tools_are_described_briefly() {
    let system = prompt::system("Be brief.", &tools());
    assert!(system.starts_with("Be brief.\n\n"), "{system}");
    for line in
        ["read {path}", "edit {path, edits: [{old, new}]}", "finish_task {summary?}: About finish_task."]
    {
        assert!(system.lines().any(|found| found == line), "{system}");
    }
}

#[test]
fn any_text_is_read_without_panic_and_replays_exactly() {
    let pieces = [
        "```", "`", "bash", "tool", "\n", " ", "$ ", "é", "cat <<E", "E", "read", "{", "(", "\r\n", "put ",
        "'",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let text: String = (0..random.usize(..16)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let message = reply(&text, Finish::Stop).message;
        assert!(text.starts_with(&as_written(&message, &tools())), "{text:?}");
    }
}

/// Writes `REPLY` a character at a time until told that it is enough, and keeps the request.
#[derive(Default)]
struct Writer {
    profile: Profile,
    asked: std::sync::Mutex<Request>,
}

const REPLY: &str = "```bash\nls\n```\nOutput:\na.txt";

#[async_trait]
impl Model for Writer {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        self.complete_until(request, Arc::new(|_| false)).await
    }

    async fn complete_until(&self, request: &Request, enough: Enough) -> Result<Reply, ModelError> {
        self.asked.lock().unwrap().clone_from(request);
        let text = (0..REPLY.len()).map(|end| &REPLY[..end]).find(|text| enough(text)).unwrap_or(REPLY);
        Ok(Reply { message: Assistant { text: text.into(), ..Assistant::default() }, ..Reply::default() })
    }
}

#[tokio::test]
async fn writing_stops_at_the_first_call_and_a_request_with_no_tools_is_untouched() {
    let writer = Arc::new(Writer::default());
    let model = TextTools::new(writer.clone());
    let plain = Request { messages: vec![Message::User { text: "Task".into() }], ..Request::default() };
    assert_eq!(model.complete(&plain).await.unwrap().message.text, REPLY);
    assert_eq!(format!("{:?}", writer.asked.lock().unwrap()), format!("{plain:?}"));

    let reply = model.complete(&Request { tools: tools(), ..plain }).await.unwrap();
    assert_eq!((reply.message.calls.len(), reply.repairs.len()), (1, 0));
}
