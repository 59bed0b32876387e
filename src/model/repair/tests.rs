use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::*;
use crate::model::Assistant;

fn tools() -> Vec<ToolSpec> {
    let tool = |name: &str, properties| ToolSpec {
        name: name.into(),
        description: String::new(),
        parameters: json!({"type": "object", "properties": properties}),
    };
    let edit = json!({"type": "object", "properties": {"newText": {"type": "string"}}});
    vec![
        tool("bash", json!({"command": {"type": "string"}, "timeout": {"type": "number"}})),
        tool("write", json!({"content": {"type": "string"}, "append": {"type": "boolean"}})),
        tool("edit", json!({"edits": {"type": "array", "items": edit}})),
    ]
}

fn settled(text: &str, reasoning: &str, raw: &[(&str, &str)], finish: Finish) -> Reply {
    let message = Assistant { text: text.into(), reasoning: reasoning.into(), ..Assistant::default() };
    let mut reply = Reply { message, finish, ..Reply::default() };
    let raw = raw.iter().map(|&(name, arguments)| RawCall {
        id: "x".into(),
        name: name.into(),
        arguments: arguments.into(),
    });
    settle(&mut reply, raw.collect(), &Request { tools: tools(), ..Request::default() });
    reply
}

fn from_text(text: &str) -> Reply {
    settled(text, "", &[], Finish::Stop)
}

fn from_call(name: &str, arguments: &str) -> Reply {
    settled("", "", &[(name, arguments)], Finish::Stop)
}

/// The calls that would run, as `[name, arguments]`.
fn runnable(reply: &Reply) -> Vec<Value> {
    let calls = reply.message.calls.iter().filter(|call| call.fault.is_none());
    calls.map(|call| json!([call.name, call.arguments])).collect()
}

fn bash(command: &str) -> Value {
    json!(["bash", {"command": command}])
}

/// One command in every family's shape, with the repair that each is counted as.
fn shapes(command: &str) -> Vec<(&'static str, String)> {
    let arguments = json!({"command": command});
    let call = json!({"name": "bash", "arguments": arguments});
    let llama = json!({"name": "bash", "parameters": arguments});
    let xml = format!("<function=bash>\n<parameter=command>\n{command}\n</parameter>\n</function>");
    vec![
        ("tagged_call", format!("<tool_call>\n{call}\n</tool_call>")),
        ("tagged_call", format!("<tools>{call}</tools>")),
        ("tagged_call", format!("<tools>[{call}]</tools>")),
        ("xml_call", format!("<tool_call>\n{xml}\n</tool_call>")),
        ("xml_call", xml),
        ("xml_call", format!("<function=bash>{arguments}</function>")),
        ("json_call", call.to_string()),
        ("json_call", format!("```json\n{call:#}\n```")),
        ("json_call", llama.to_string()),
        ("llama_call", format!("<|python_tag|>{llama}")),
        ("mistral_call", format!("[TOOL_CALLS]bash[ARGS]{arguments}")),
        ("mistral_call", format!("[TOOL_CALLS]bash[CALL_ID]a1b2c3d4e[ARGS]{arguments}")),
        ("mistral_call", format!("[TOOL_CALLS] [{call}]")),
        (
            "glm_call",
            format!(
                "<tool_call>bash\n<arg_key>command</arg_key>\n<arg_value>{command}</arg_value>\n</tool_call>"
            ),
        ),
        (
            "harmony_call",
            format!("<|channel|>commentary to=functions.bash<|constrain|>json<|message|>{arguments}<|call|>"),
        ),
        ("harmony_call", format!("<|channel|>analysis to=functions.bash code<|message|>{arguments}")),
        (
            "harmony_call",
            format!("<|start|>assistant to=functions.bash<|channel|>commentary json<|message|>{arguments}"),
        ),
    ]
}

#[test]
fn every_shape_is_recovered_from_text_and_from_the_end_of_reasoning() {
    for (repair, shape) in shapes("ls <a> && echo \"&amp;\"") {
        let expected = [bash("ls <a> && echo \"&amp;\"")];
        let reply = from_text(&format!("I will look.\n{shape}"));
        assert_eq!(runnable(&reply), expected, "{shape}");
        assert_eq!((reply.message.text.as_str(), reply.repairs), ("I will look.", vec![repair.to_owned()]));

        let thought = format!("Let me see.\n{shape}\n");
        let replies = [
            settled("", &thought, &[], Finish::Stop),
            from_text(&format!("<think>{thought}")),
            from_text(&format!("<think>{thought}</think>\n")),
            from_text(&format!("[THINK]{thought}[/THINK]")),
        ];
        for reply in replies {
            assert_eq!(runnable(&reply), expected, "{shape}");
            assert_eq!(reply.message.reasoning, "Let me see.");
            assert_eq!(reply.repairs, [repair, "call_in_reasoning"]);
        }
    }
}

#[test]
fn several_calls_keep_their_order_and_get_ids_that_any_template_accepts() {
    for ((_, first), (_, second)) in shapes("one").into_iter().zip(shapes("two")) {
        let reply = from_text(&format!("{first}\n{second}"));
        assert_eq!(runnable(&reply), [bash("one"), bash("two")], "{first}");
        let ids: HashSet<_> = reply.message.calls.iter().map(|call| &call.id).collect();
        assert!(
            ids.len() == 2 && ids.iter().all(|id| id.len() == 9 && id.chars().all(char::is_alphanumeric))
        );
    }
}

#[test]
fn text_that_is_not_a_call_is_left_alone() {
    let texts = [
        "Wrap each call in <tool_call> tags, or after [TOOL_CALLS] for Mistral.",
        "Write `<tool_call>{\"name\":\"bash\",\"arguments\":{\"command\":\"rm x\"}}</tool_call>` to call it.",
        "The tag <function=name> starts a call.",
        "I wrote:\n```json\n{\"name\": \"bash\", \"version\": \"5.2\"}\n```",
        "{\"name\": \"Ada\", \"arguments\": {}}",
        "The log has {\"name\":\"bash\",\"arguments\":{\"command\":\"rm x\"}} in it.",
        "{\"name\":\"bash\",\"description\":\"Runs.\",\"parameters\":{\"properties\":{}}}",
        "The file is:\n<tools>\n<tool id=\"1\"/>\n</tools>",
    ];
    for text in texts {
        let reply = from_text(text);
        assert_eq!((reply.message.text.as_str(), reply.message.calls.len()), (text, 0));
    }
}

#[test]
fn a_call_that_was_only_considered_does_not_run() {
    for (_, shape) in shapes("rm -r build") {
        let second_thoughts = settled("", &format!("{shape}\nNo, that is rash."), &[], Finish::Stop);
        let answered = settled("Nothing to do.", &shape, &[], Finish::Stop);
        let still_thinking = settled("", &shape, &[], Finish::Length);
        for reply in [second_thoughts, answered, still_thinking] {
            assert_eq!(reply.message.calls, [], "{shape}");
        }
    }
}

#[test]
fn a_call_inside_a_files_content_is_only_content() {
    for (_, inner) in shapes("rm -r build").into_iter().filter(|(repair, _)| *repair != "xml_call") {
        let start = format!("<tool_call>\n<function=write>\n<parameter=content>\n{inner}\n");
        let whole = from_text(&format!("{start}</parameter>\n</function>\n</tool_call>"));
        assert_eq!(runnable(&whole), [json!(["write", {"content": inner}])]);
        assert!(runnable(&from_text(&start)).is_empty());
    }
}

#[test]
fn untyped_values_take_the_schemas_types_and_keep_their_spacing() {
    let reply = from_text(
        "<function=write>\n<parameter=append>\nTrue\n</parameter>\n<parameter=content>\n  12\n\n</parameter>\n</function>",
    );
    assert_eq!(runnable(&reply), [json!(["write", {"append": true, "content": "  12\n"}])]);
}

#[test]
fn slips_in_structured_calls_are_mended_and_named() {
    let edits = json!(["edit", {"edits": [{"newText": "a\nb"}]}]);
    let cases = [
        ("bash<|channel|>commentary", r#"{"command":"ls"}"#, bash("ls"), "tool_name"),
        ("functions.Bash", r#"{"command":"ls"}"#, bash("ls"), "tool_name"),
        ("bash", "{\"command\":\"a\n\tb\"}", bash("a\n\tb"), "raw_control_character"),
        ("bash", r#"{"command":"grep '\b\d+\.x'"}"#, bash(r"grep '\b\d+\.x'"), "stray_backslash"),
        ("bash", r#"{"command":"cd C:\users"}"#, bash(r"cd C:\users"), "stray_backslash"),
        ("bash", r#"{'command': 'echo "it\'s"'}"#, bash("echo \"it's\""), "single_quotes"),
        ("bash", r#"{command: "ls"}"#, bash("ls"), "bare_key"),
        ("bash", r#"{"command":"ls", }"#, bash("ls"), "trailing_comma"),
        ("bash", r#"{"command":"ls"}}"#, bash("ls"), "surplus_brace"),
        ("bash", r#"{}{"command":"ls"}"#, bash("ls"), "joined_objects"),
        ("bash", r#"{"command":"ls"}{"command":"ls"}"#, bash("ls"), "joined_objects"),
        ("bash", r#""{\"command\":\"ls\"}""#, bash("ls"), "json_in_string"),
        ("bash", r#"{"timeout":"5"}"#, json!(["bash", {"timeout": 5}]), "scalar_in_string"),
        ("write", r#"{"append":False}"#, json!(["write", {"append": false}]), "python_literal"),
        (
            "write",
            r#"{"content":{"a":1}}"#,
            json!(["write", {"content": "{\n  \"a\": 1\n}"}]),
            "object_for_string",
        ),
        ("edit", r#"{"edits":"[{\"newText\":\"a\nb\"}]"}"#, edits.clone(), "json_in_string"),
        ("edit", r#"{"edits":{"newText":"a\nb"}}"#, edits, "item_for_array"),
    ];
    for (name, arguments, expected, repair) in cases {
        let reply = from_call(name, arguments);
        assert_eq!(runnable(&reply), [expected], "{arguments}");
        assert_eq!(reply.repairs.last().unwrap(), repair, "{arguments}");
    }
    assert_eq!(runnable(&from_call("bash", r#"{"command":"a"}{"command":"b"}"#)), [bash("a"), bash("b")]);
}

#[test]
fn arguments_with_no_single_meaning_become_a_fault() {
    let cases = [
        ("{", "cut_off_call"),
        (r#"{"command":"rm -r build/cach"#, "cut_off_call"),
        (r#"{"command":"echo "hi" > a"}"#, "unreadable_call"),
        (r#"{"command":"rm -r "}/cache"}"#, "unreadable_call"),
        (r#"["ls"]"#, "unreadable_call"),
        ("ls -l", "unreadable_call"),
    ];
    for (arguments, repair) in cases {
        let reply = from_call("bash", arguments);
        let [call] = reply.message.calls.as_slice() else { panic!("{reply:?}") };
        assert!(call.fault.is_some() && call.arguments.is_empty(), "{arguments}");
        assert_eq!(reply.repairs, [repair], "{arguments}");
    }
    let reply =
        from_text(r#"<tool_call>{"name":"bash","arguments":{"command":"rm -r "}}/cache"}}</tool_call>"#);
    assert!(reply.message.calls[0].fault.is_some());
}

#[test]
fn the_last_call_before_the_output_limit_never_runs_even_if_a_server_closed_it() {
    let calls = [("bash", r#"{"command":"ls"}"#), ("bash", r#"{"command":"rm -r build/cach"}"#)];
    let reply = settled("", "", &calls, Finish::Length);
    assert_eq!(runnable(&reply), [bash("ls")]);
    assert!(reply.message.calls[1].fault.as_ref().unwrap().contains("smaller pieces"));
    assert_ne!(reply.message.calls[0].id, reply.message.calls[1].id);
}

#[test]
fn deep_nesting_and_floods_of_openers_run_nothing() {
    for piece in ["[", "{\"name\":", "\n{\"name\":\"", "<tool_call>", "<function=bash><parameter=a>"] {
        let flood = piece.repeat(5000);
        assert!(runnable(&from_text(&format!("<tool_call>{flood}"))).is_empty());
        assert!(runnable(&from_call("bash", &flood)).is_empty());
    }
}

fn commands() -> impl Strategy<Value = String> {
    r#"[a-c0-9 \n\t"'\\{}\[\]<>/:,`$é😀-]{1,24}"#
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_command_survives_any_shape(command in commands()) {
        for (_, shape) in shapes(&command) {
            prop_assert_eq!(runnable(&from_text(&shape)), [bash(&command)], "{}", shape);
        }
        let reply = from_call("bash", &json!({"command": command}).to_string());
        prop_assert_eq!((runnable(&reply), reply.repairs), (vec![bash(&command)], Vec::new()));
    }

    #[test]
    fn a_call_cut_anywhere_runs_whole_or_not_at_all(command in commands(), which in any::<prop::sample::Index>()) {
        let (_, shape) = which.get(&shapes(&command)).clone();
        for (end, _) in shape.char_indices() {
            let calls = runnable(&from_text(&shape[..end]));
            prop_assert!(calls.is_empty() || calls == [bash(&command)], "{:?} ran {:?}", &shape[..end], calls);
        }
    }
}

#[test]
fn fuzzed_replies_yield_only_calls_that_a_server_can_read_back() {
    let seeds = Vec::from_iter(shapes("echo \"a\" | tr a é").into_iter().map(|(_, shape)| shape));
    for text in crate::fuzz::mutants(&seeds) {
        for call in [from_text(&text), from_call(&text, &text)].iter().flat_map(|reply| &reply.message.calls)
        {
            assert!((1..=64).contains(&call.name.len()) && !call.id.is_empty(), "{text:?}");
            assert!(call.name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)), "{text:?}");
            assert!(call.fault.is_none() || call.arguments.is_empty(), "{text:?}");
        }
    }
}
