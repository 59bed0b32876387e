//! The Messages format.

use evolve::model::{Api, Assistant, Finish, Message, ModelConfig, ModelError, Usage};
use serde_json::{Value, json};

use super::mock::{Mock, documents, events, status};
use super::{KEY, KEY_ENV, after, config, connect, request};

fn claude(mock: &Mock) -> ModelConfig {
    let (model, api_key_env) = (Some("m".into()), Some(KEY_ENV.into()));
    ModelConfig { api: Api::Anthropic, model, api_key_env, ..config(mock.server.url()) }
}

fn stream(input_pieces: &[&str], stop_reason: &str) -> Vec<Value> {
    let start = |block| json!({"type": "content_block_start", "content_block": block});
    let delta = |delta| json!({"type": "content_block_delta", "delta": delta});
    let usage = json!({"input_tokens": 10, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 70});
    let mut events = vec![
        json!({"type": "message_start", "message": {"content": [], "usage": usage}}),
        start(json!({"type": "thinking", "thinking": ""})),
        delta(json!({"type": "thinking_delta", "thinking": "Hmm."})),
        delta(json!({"type": "signature_delta", "signature": "sig"})),
        json!({"type": "ping"}),
        start(json!({"type": "text", "text": ""})),
        delta(json!({"type": "text_delta", "text": "Looking."})),
        start(json!({"type": "tool_use", "id": "toolu_1", "name": "bash", "input": {}})),
    ];
    events.extend(
        input_pieces.iter().map(|piece| delta(json!({"type": "input_json_delta", "partial_json": piece}))),
    );
    let usage = json!({"output_tokens": 9, "cache_read_input_tokens": null});
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}));
    events.push(json!({"type": "message_stop"}));
    events
}

#[tokio::test]
async fn a_conversation_keeps_signed_thinking_and_counts_cached_tokens() {
    let mock = Mock::start(|_| events(&stream(&["{\"comm", "and\":\"ls\"}"], "tool_use")));
    mock.serve(documents(json!({"/v1/models/m": {"max_input_tokens": 200000, "max_tokens": 400}})));
    let model = connect(&claude(&mock)).await;
    assert_eq!(model.profile().context_window, Some(200_000));
    let reply = model.complete(&request()).await.unwrap();
    assert_eq!(reply.usage, Usage { prompt_tokens: 100, cached_tokens: 70, output_tokens: 9 });
    assert_eq!(reply.message.reasoning, "Hmm.");

    let mut next = after(request(), &reply, "a.txt");
    next.messages.extend([Message::Assistant(Assistant::default()), Message::User { text: "Go on.".into() }]);
    model.complete(&next).await.unwrap();
    let sent = &mock.requests()[1];
    assert_eq!(
        (&sent["system"], &sent["max_tokens"], sent.get("temperature")),
        (&json!("Be brief."), &json!(400), None)
    );
    assert_eq!(sent["tools"][0]["input_schema"], request().tools[0].parameters);
    assert_eq!(
        sent["messages"],
        json!([
            {"role": "user", "content": [{"type": "text", "text": "List the files."}]},
            {"role": "assistant", "content": [
                {"type": "thinking", "thinking": "Hmm.", "signature": "sig"},
                {"type": "text", "text": "Looking."},
                {"type": "tool_use", "id": "toolu_1", "name": "bash", "input": {"command": "ls"}},
            ]},
            {"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": "toolu_1", "content": "a.txt", "is_error": false},
                {"type": "text", "text": "Go on."},
            ]},
        ])
    );
    assert_eq!(
        (mock.header("x-api-key").unwrap(), mock.header("anthropic-version").unwrap()),
        (KEY.into(), "2023-06-01".into())
    );
}

#[tokio::test]
async fn overload_in_a_stream_is_waited_out_and_limits_are_told_apart() {
    let error = |kind, message| json!({"type": "error", "error": {"type": kind, "message": message}});
    let mock = Mock::start(move |n| match n {
        0 => events(&[stream(&[], "")[0].clone(), error("overloaded_error", "Overloaded")]),
        1 => events(&stream(&["{\"command\":\"rm -r bui"], "max_tokens")),
        2 => status(
            200,
            json!({"type": "message", "content": [{"type": "text", "text": "Hi"}], "stop_reason": "new"}),
        ),
        _ => status(400, error("invalid_request_error", "prompt is too long: 9 tokens > 8 maximum")),
    });
    let model = connect(&claude(&mock)).await;
    let cut = model.complete(&request()).await.unwrap();
    assert!(cut.finish == Finish::Length && cut.message.calls[0].fault.is_some());
    let plain = model.complete(&request()).await.unwrap();
    assert_eq!((plain.message.text.as_str(), plain.finish), ("Hi", Finish::Stop));
    assert!(matches!(model.complete(&request()).await, Err(ModelError::Overflow)));
}
