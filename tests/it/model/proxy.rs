use std::sync::Arc;

use evolve::model::proxy::{FaultyCalls, Proxy, Translator};
use evolve::model::{Assistant, Finish, Message, ModelError, Reply, ToolCall, http_client};
use serde_json::{Value, json};

use super::{after, config, connect, request};
use crate::support::student::{Say, Student};

async fn proxy_for(student: &Student) -> String {
    let proxy = Proxy::bind(0).await.unwrap();
    let base_url = proxy.base_url.clone();
    tokio::spawn(proxy.serve(connect(&config(student.base_url())).await, Arc::new(|_| {})));
    base_url
}

fn post(base_url: &str, body: impl ToString) -> reqwest::RequestBuilder {
    http_client().unwrap().post(format!("{base_url}/chat/completions")).body(body.to_string())
}

async fn answer(request: reqwest::RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap())
}

fn chat(messages: Value) -> Value {
    json!({"messages": messages, "tools": [{"type": "function", "function": {"name": "bash"}}]})
}

fn hello() -> Value {
    chat(json!([{"role": "user", "content": "Hello."}]))
}

const MISSED_CALL: &str = r#"<tool_call>{"name":"bash","arguments":{"command":"ls"}}</tool_call>"#;

#[tokio::test]
async fn a_call_that_the_server_missed_reaches_the_client_as_a_call() {
    let student = Student::start(|_| Say::text(MISSED_CALL));
    let (status, body) = answer(post(&proxy_for(&student).await, hello())).await;
    assert_eq!(status, 200);
    let choice = &body["choices"][0];
    assert_eq!(choice["finish_reason"], "tool_calls");
    assert_eq!(choice["message"]["tool_calls"][0]["function"]["arguments"], r#"{"command":"ls"}"#);
    assert_eq!(body["repairs"], json!(["tagged_call"]));
}

#[tokio::test]
async fn a_streaming_client_sends_the_same_conversation_through_it_and_sees_overflow() {
    let student = Student::start(|chat| match chat.turn() {
        0 => Say::text(MISSED_CALL),
        1 => Say::text(chat.last()),
        _ => Say::status(400, r#"{"error":"prompt too long"}"#),
    });
    let client = connect(&config(proxy_for(&student).await)).await;
    let first = client.complete(&request()).await.unwrap();
    assert!(first.repairs.is_empty() && first.usage.prompt_tokens > 0);
    let next = after(request(), &first, "a.txt");
    let second = client.complete(&next).await.unwrap();
    assert_eq!(second.message.text, "a.txt");
    assert!(matches!(client.complete(&after(next.clone(), &second, "")).await, Err(ModelError::Overflow)));

    connect(&config(student.base_url())).await.complete(&next).await.unwrap();
    let requests = student.requests();
    assert_eq!(requests[1], requests[3]);
}

#[tokio::test]
async fn a_history_that_would_fail_on_the_server_is_mended() {
    let student = Student::start(|_| Say::text("Fine. STOP here"));
    let call = json!({"id": "a", "type": "function", "function": {"name": "bash", "arguments": "{"}});
    let mut body = chat(json!([
        {"role": "developer", "content": "One."},
        {"role": "system", "content": "Two."},
        {"role": "user", "content": [{"type": "text", "text": "Go."}]},
        {"role": "assistant", "content": null, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": "bad arguments"},
        {"role": "system", "content": "A reminder."},
    ]));
    body["stop"] = " STOP".into();
    let (_, reply) = answer(post(&proxy_for(&student).await, body)).await;
    assert_eq!(reply["choices"][0]["message"]["content"], "Fine.");

    let sent = &student.requests()[0]["messages"];
    assert_eq!(sent[0], json!({"role": "system", "content": "One.\n\nTwo."}));
    assert_eq!(sent[2]["tool_calls"][0]["function"]["arguments"], "{}");
    assert_eq!(sent[4], json!({"role": "user", "content": "A reminder."}));
}

#[tokio::test]
async fn a_cut_off_call_is_never_handed_over() {
    let student = Student::start(|_| {
        Say::text(r#"<tool_call>{"name":"bash","arguments":{"command":"rm -r build/cach"#)
    });
    let (_, body) = answer(post(&proxy_for(&student).await, hello())).await;
    let message = &body["choices"][0]["message"];
    assert!(message["tool_calls"].is_null());
    assert!(message["content"].as_str().unwrap().starts_with("[bash: This call did not run"), "{message}");
}

#[tokio::test]
async fn bad_requests_are_refused_by_name_and_reach_no_model() {
    let student = Student::start(|_| Say::text("Hello."));
    let base_url = proxy_for(&student).await;
    let with = |field: &str, value: Value| {
        let mut body = hello();
        body[field] = value;
        body.to_string()
    };
    let cases = [
        ("{".into(), "not JSON"),
        ("[]".into(), "`messages`"),
        (with("n", json!(2)), "`n`"),
        (with("max_tokens", json!(-1)), "`max_tokens`"),
        (with("tools", json!([{}])), "tools[0].function: `name`"),
        (with("response_format", json!({"type": "json_object"})), "`response_format`"),
        (with("messages", json!([{"role": "robot"}])), "messages[0]: `role`"),
        (with("messages", json!([{"role": "tool", "tool_call_id": "x"}])), "matches no earlier call"),
        (with("messages", json!([{"role": "user", "content": [{"type": "image_url"}]}])), "images"),
    ];
    for (body, cause) in cases {
        let (status, error) = answer(post(&base_url, body)).await;
        assert_eq!(status, 400);
        assert!(error["error"]["message"].as_str().unwrap().contains(cause), "{error}");
    }
    for (header, value) in [("origin", "https://page.invalid"), ("origin", "null"), ("host", "page.invalid")]
    {
        assert_eq!(answer(post(&base_url, hello()).header(header, value)).await.0, 403);
    }
    assert!(student.requests().is_empty());
}

#[test]
fn a_disarmed_call_comes_back_as_the_models_own_call_and_its_fault() {
    let translator = Translator::new("m", FaultyCalls::Disarm);
    let arguments = json!({"command": "rm -r build/cach"}).as_object().unwrap().clone();
    let call = ToolCall { id: "a".into(), name: "bash".into(), arguments, fault: Some("Cut off.".into()) };
    let message = Assistant { calls: vec![call], echo: json!(["signed"]), ..Assistant::default() };
    let reply = Reply { message: message.clone(), finish: Finish::Length, ..Reply::default() };

    let first = translator.read(hello().to_string().as_bytes()).unwrap();
    let body = translator.write(&first, &reply).body;
    assert!(!body.contains("rm -r") && !body.contains("bash"), "{body}");

    let sent = &serde_json::from_str::<Value>(&body).unwrap()["choices"][0]["message"];
    let result = json!({"role": "tool", "tool_call_id": "a", "content": "No such tool."});
    let next = chat(json!([hello()["messages"][0], sent, result]));
    let history = translator.read(next.to_string().as_bytes()).unwrap().request.messages;
    let fault = Message::ToolResult {
        call_id: "a".into(),
        name: "bash".into(),
        text: "Cut off.".into(),
        is_error: true,
    };
    assert_eq!(history[1..], [Message::Assistant(message), fault]);
}
