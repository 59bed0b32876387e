//! Reading replies and writing history in the chat completions format.

use axum::body::Body;
use axum::response::IntoResponse;
use evolve::model::{Finish, Message, ModelConfig, ModelError, Reply, Request, ToolFormat, Usage};
use serde_json::{Value, json};

use super::mock::{Mock, delta, event_text, events, fine, finish, hang_after, llama_cpp};
use super::{after, config, connect, request};
use crate::support::student::{Say, Student};

#[tokio::test]
async fn a_server_with_only_chat_completions_holds_a_conversation() {
    let student = Student::start(|chat| match chat.turn() {
        0 => Say::bash("ls").saying(format!("{} {}", chat.system(), chat.instruction())),
        1 if chat.mentions("Runs a command.") => Say::text(format!("Found {}", chat.last())),
        _ => Say::status(400, r#"{"error":{"type":"exceed_context_size_error"}}"#),
    });
    let model = connect(&config(student.base_url())).await;
    assert!(student.requests().is_empty());

    let first = model.complete(&request()).await.unwrap();
    assert_eq!(first.message.text, "Be brief. List the files.");
    assert_eq!(first.message.calls[0].arguments["command"], "ls");
    assert!(first.repairs.is_empty() && first.usage.prompt_tokens > 0);

    let next = after(request(), &first, "a.txt");
    let second = model.complete(&next).await.unwrap();
    assert_eq!(second.message.text, "Found a.txt");
    assert!(matches!(model.complete(&after(next, &second, "")).await, Err(ModelError::Overflow)));
    assert_eq!(student.requests().len(), 3);
}

async fn reply_to(stream: Vec<Value>) -> Reply {
    let mock = Mock::start(move |_| events(&stream));
    connect(&config(mock.base_url())).await.complete(&request()).await.unwrap()
}

/// The first reply, and the history that is sent after it.
async fn round_trip(first: Vec<Value>) -> (Reply, Value) {
    let mock = Mock::start(move |n| if n == 0 { events(&first) } else { fine() });
    let model = connect(&config(mock.base_url())).await;
    let reply = model.complete(&request()).await.unwrap();
    model.complete(&after(request(), &reply, "result")).await.unwrap();
    (reply, mock.requests()[1]["messages"].clone())
}

fn call(piece: Value) -> Value {
    delta(json!({"tool_calls": [piece]}))
}

fn bash(arguments: &str) -> Value {
    call(json!({"index": 0, "id": "a", "function": {"name": "bash", "arguments": arguments}}))
}

#[tokio::test]
async fn a_stream_is_read_whatever_its_chunks_line_ends_and_comments() {
    let text =
        event_text(&[delta(json!({"content": "héllo "})), delta(json!({"content": "😀"})), finish("stop")]);
    let text = format!(": keep-alive\n\n{text}").replace('\n', "\r\n").replace("data: ", "data:");
    let mock = Mock::start(move |_| {
        let bytes: Vec<_> = text.trim_end().bytes().map(|byte| std::io::Result::Ok(vec![byte])).collect();
        Body::from_stream(futures_util::stream::iter(bytes)).into_response()
    });
    let reply = connect(&config(mock.base_url())).await.complete(&request()).await.unwrap();
    assert_eq!(reply.message.text, "héllo 😀");
    assert!(reply.usage.output_tokens > 0, "a server that counts nothing must not make tokens free");
}

#[tokio::test]
async fn streamed_calls_are_told_apart_whatever_their_indexes() {
    let start = |index: Value, id: &str| {
        call(json!({"index": index, "id": id, "function": {"name": "bash", "arguments": "{\"command\":"}}))
    };
    let end = |index: Value, command: &str| {
        call(json!({"index": index, "function": {"arguments": format!("\"{command}\"}}")}}))
    };
    let in_turn = |index: Value, ids: [&str; 2]| {
        vec![
            start(index.clone(), ids[0]),
            end(index.clone(), "one"),
            start(index.clone(), ids[1]),
            end(index, "two"),
        ]
    };
    let object = |command| call(json!({"function": {"name": "bash", "arguments": {"command": command}}}));
    let streams = [
        vec![start(json!(0), "a"), start(json!(1), "b"), end(json!(0), "one"), end(json!(1), "two")],
        in_turn(json!(0), ["a", "b"]),
        in_turn(json!(0), ["a", "a"]),
        in_turn(Value::Null, ["", ""]),
        vec![object("one"), object("two")],
    ];
    for mut stream in streams {
        stream.push(finish("stop"));
        let calls = reply_to(stream).await.message.calls;
        assert_eq!(calls.iter().map(|call| &call.arguments["command"]).collect::<Vec<_>>(), ["one", "two"]);
        assert_ne!(calls[0].id, calls[1].id);
    }
}

#[tokio::test]
async fn a_servers_own_counts_and_timings_are_used() {
    let usage =
        json!({"prompt_tokens": 100, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 60}});
    let last =
        json!({"choices": [], "usage": usage, "timings": {"prompt_ms": 1200.4, "predicted_ms": 300.0}});
    let reply = reply_to(vec![delta(json!({"content": "Hi"})), finish("stop"), last]).await;
    assert_eq!(reply.usage, Usage { prompt_tokens: 100, cached_tokens: 60, output_tokens: 5 });
    assert_eq!((reply.timing.prefill_ms, reply.timing.decode_ms), (1200, 300));
}

#[tokio::test]
async fn a_request_with_no_tools_gets_its_text_back_untouched() {
    const TEXT: &str = " <think>a</think>\n<tool_call>{\"name\":\"bash\",\"arguments\":{}}</tool_call>\n";
    let student = Student::start(|_| Say::text(TEXT));
    let no_tools = Request { tools: Vec::new(), ..request() };
    let reply = connect(&config(student.base_url())).await.complete(&no_tools).await.unwrap();
    assert_eq!((reply.message.text.as_str(), reply.message.calls.len(), reply.repairs.len()), (TEXT, 0, 0));
    assert!(student.requests()[0].get("tools").is_none());
}

#[tokio::test]
async fn malformed_arguments_never_enter_the_history() {
    let (reply, history) = round_trip(vec![bash("{"), finish("tool_calls")]).await;
    assert!(reply.message.calls[0].fault.is_some());
    assert_eq!(history[2]["tool_calls"][0]["function"]["arguments"], "{}");
}

#[tokio::test]
async fn a_call_cut_by_the_output_limit_is_not_completed() {
    let reply = reply_to(vec![bash(r#"{"command":"rm -r build/cach"#), finish("length")]).await;
    let call = &reply.message.calls[0];
    assert!(reply.finish == Finish::Length && call.arguments.is_empty());
    assert!(call.fault.as_ref().unwrap().contains("smaller pieces"));
}

#[tokio::test]
async fn a_call_left_in_the_reasoning_is_recovered_and_counted() {
    let thought = "Look.\n<tool_call>\n<function=bash>\n<parameter=command>\nls\n</parameter>\n</function>\n</tool_call>";
    let (reply, history) =
        round_trip(vec![delta(json!({"reasoning_content": thought})), finish("stop")]).await;
    assert_eq!(reply.repairs, ["xml_call", "call_in_reasoning"]);
    assert_eq!(history[2]["reasoning_content"], "Look.");
    assert_eq!(history[2]["tool_calls"][0]["function"]["arguments"], r#"{"command":"ls"}"#);
}

#[tokio::test]
async fn only_a_clean_tool_name_enters_the_history() {
    let marked =
        call(json!({"id": "a", "function": {"name": "bash<|channel|>commentary", "arguments": "{}"}}));
    let (_, history) = round_trip(vec![marked, finish("stop")]).await;
    assert_eq!(history[2]["tool_calls"][0]["function"]["name"], "bash");
}

#[tokio::test]
async fn there_is_one_system_message_and_reminders_are_user_text() {
    let student = Student::start(|_| Say::text("Fine."));
    let mut request = request();
    request.messages.push(Message::User { text: "A reminder.".into() });
    connect(&config(student.base_url())).await.complete(&request).await.unwrap();
    assert_eq!(
        student.requests()[0]["messages"],
        json!([{"role": "system", "content": "Be brief."}, {"role": "user", "content": "List the files.\n\nA reminder."}])
    );
}

#[tokio::test]
async fn reasoning_goes_back_under_the_name_that_the_server_used() {
    for (used, other) in [("reasoning", "reasoning_content"), ("reasoning_content", "reasoning")] {
        let (_, history) = round_trip(vec![delta(json!({used: "Hmm."})), bash("{}"), finish("stop")]).await;
        assert_eq!((&history[2][used], history[2].get(other)), (&json!("Hmm."), None));
    }
}

#[tokio::test]
async fn a_server_that_counts_as_it_goes_is_stopped_once_a_text_call_is_whole() {
    let mock = Mock::start(|_| {
        let mut event = delta(json!({"content": "```bash\nls\n```\n"}));
        event["timings"] =
            json!({"cache_n": 30, "prompt_n": 10, "predicted_n": 6, "prompt_ms": 1, "predicted_ms": 2});
        hang_after(event_text(&[event]))
    });
    mock.serve(llama_cpp(4096));
    let model = connect(&ModelConfig { tool_format: ToolFormat::Text, ..config(mock.base_url()) }).await;
    let reply = model.complete(&request()).await.unwrap();
    assert_eq!(reply.message.calls[0].arguments["command"], "ls");
    assert_eq!(reply.usage, Usage { prompt_tokens: 40, cached_tokens: 30, output_tokens: 6 });
}
