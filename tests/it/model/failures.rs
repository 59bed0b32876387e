//! Servers that refuse, stall, go away, change, or quietly drop history.

use std::sync::Arc;
use std::time::Duration;

use axum::response::{IntoResponse, Response};
use evolve::model::{self, Message, Model, ModelConfig, ModelError, Progress, Reply, Request};
use serde_json::json;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::mock::{Mock, delta, event_text, events, fine, hang_after, llama_cpp, status, whole};
use super::{after, config, connect, request};

/// The outcome of one request, and how many times it was sent.
async fn outcome(
    script: impl Fn(usize) -> Response + Send + Sync + 'static,
) -> (Result<Reply, ModelError>, usize) {
    let mock = Mock::start(script);
    let outcome = connect(&config(mock.base_url())).await.complete(&request()).await;
    (outcome, mock.requests().len())
}

async fn watched(config: &ModelConfig) -> (Arc<dyn Model>, UnboundedReceiver<Progress>) {
    let (sender, progress) = unbounded_channel();
    (model::connect(config, Arc::new(move |event| drop(sender.send(event)))).await.unwrap(), progress)
}

#[tokio::test]
async fn overflow_is_recognised_in_every_kind_of_error_body_and_never_sent_again() {
    let bodies = [
        (400, json!({"error": {"type": "exceed_context_size_error", "message": "Too much."}})),
        (400, json!({"object": "error", "message": "This model's maximum context length is 4096 tokens."})),
        (400, json!({"error": "The number of tokens is greater than the context length."})),
        (400, json!({"error": {"message": "prompt is longer than the context length"}})),
        (500, json!({"error": {"message": "no user query found in messages"}})),
    ];
    for (code, body) in bodies {
        let in_stream = event_text(&[delta(json!({"role": "assistant"})), body.clone()]);
        let forms = [
            (code, body.to_string()),
            (200, body.to_string()),
            (200, in_stream),
            (200, format!("error: {body}\n\n")),
        ];
        for (code, text) in forms {
            let (outcome, sent) = outcome(move |_| status(code, &text)).await;
            assert!(matches!((&outcome, sent), (Err(ModelError::Overflow), 1)), "{body}: {outcome:?}");
        }
    }
}

#[tokio::test]
async fn a_prompt_that_fits_only_with_less_output_is_not_overflow() {
    let refusal =
        "maximum context length is 4096 tokens. However, you requested 4400 tokens (3900 in the messages";
    let mock = Mock::start(move |n| if n == 0 { status(400, refusal) } else { fine() });
    connect(&config(mock.base_url())).await.complete(&request()).await.unwrap();
    assert_eq!(mock.requests()[1]["max_tokens"], 196);
}

#[tokio::test]
async fn refusals_that_cannot_clear_are_sent_once_and_name_the_next_step() {
    let cases = [
        (401, "Incorrect key sk-ab***yz", true, "api_key_env"),
        (404, r#"{"error":{"message":"no such model"}}"#, true, "base_url"),
        (307, "", true, "redirects"),
        (400, "tool choice requires --enable-auto-tool-choice", true, "tool_format"),
        (
            429,
            r#"{"error":{"details":{"error_code":"enforced_spend_limit_reached"}}}"#,
            true,
            "spending limit",
        ),
        (500, "Failed to parse tool call arguments as JSON", false, "log"),
        (422, "unknown field", false, "log"),
    ];
    for (code, body, stops_the_run, hint) in cases {
        let error = match outcome(move |_| status(code, body)).await {
            (Err(ModelError::Fatal(error)), 1) if stops_the_run => error,
            (Err(ModelError::Unavailable(error)), 1) if !stops_the_run => error,
            other => panic!("{body}: {other:?}"),
        };
        assert!(error.message.contains(&code.to_string()) && !error.message.contains("sk-"), "{error}");
        assert!(error.hint.as_ref().unwrap().contains(hint), "{error:?}");
    }
}

#[tokio::test]
async fn a_failed_attempt_is_tried_again_and_leaves_nothing_behind() {
    let faults: [fn() -> Response; 4] = [
        || status(500, "Context size has been exceeded."),
        || events(&[delta(json!({"content": "Half a rep"}))]),
        || status(200, "<html>"),
        || status(200, "{}"),
    ];
    let check = async |fault: fn() -> Response| {
        let (recovered, _) = outcome(move |n| if n == 0 { fault() } else { fine() }).await;
        let reply = recovered.unwrap();
        assert!(reply.message.text == "Fine." && reply.timing.queue_ms >= 100, "{reply:?}");
        assert!(matches!(outcome(move |_| fault()).await, (Err(ModelError::Unavailable(_)), 3)));
    };
    futures_util::future::join_all(faults.map(check)).await;
}

#[tokio::test]
async fn a_busy_server_is_waited_for_uncharged_for_as_long_as_it_asks() {
    let mock = Mock::start(|n| match n {
        0 => ([("retry-after", "0.3")], status(429, "slow down")).into_response(),
        1 => status(200, r#"data: {"type":"error","error":{"type":"overloaded_error"}}"#),
        2 => status(503, "server busy"),
        _ => fine(),
    });
    let (model, mut progress) = watched(&config(mock.base_url())).await;
    assert!(model.complete(&request()).await.unwrap().timing.queue_ms >= 900);
    assert!(matches!(progress.try_recv(), Ok(Progress::Waiting { reason }) if reason.contains("slow down")));
}

#[tokio::test]
async fn a_wait_longer_than_the_users_patience_stops_the_run_at_once() {
    let delays = [
        ("retry-after", "86400"),
        ("retry-after-ms", "86400000"),
        ("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT"),
    ];
    for header in delays {
        let (outcome, sent) = outcome(move |_| ([header], status(429, "later")).into_response()).await;
        assert!(matches!((&outcome, sent), (Err(ModelError::Fatal(_)), 1)), "{outcome:?}");
    }
}

#[tokio::test]
async fn a_stall_is_the_rigs_fault_and_running_out_of_time_is_the_agents() {
    let mock = Mock::start(|_| hang_after(event_text(&[delta(json!({"content": "Well"}))])));
    let impatient = connect(&ModelConfig { stall_seconds: Some(0.05), ..config(mock.base_url()) }).await;
    let stalled = impatient.complete(&request()).await;
    assert!(matches!(stalled, Err(ModelError::Unavailable(error)) if error.message.contains("stalled")));

    let hurried = Request { time_left: Some(Duration::from_millis(50)), ..request() };
    let late = connect(&config(mock.base_url())).await.complete(&hurried).await;
    assert!(matches!(late, Err(ModelError::OutOfTime)));
}

#[tokio::test]
async fn time_in_llama_cpps_queue_does_not_use_up_the_agents_time() {
    let hurried = Request { time_left: Some(Duration::from_millis(1)), ..request() };
    let outcome_after = async |text: String| {
        let mock = Mock::start(move |_| hang_after(text.clone()));
        mock.serve(llama_cpp(4096));
        connect(&ModelConfig { stall_seconds: Some(0.5), ..config(mock.base_url()) })
            .await
            .complete(&hurried)
            .await
    };
    let (queued, working) = tokio::join!(
        outcome_after(": keep-alive\n\n".into()),
        outcome_after(event_text(&[json!({"prompt_progress": {"processed": 0}})])),
    );
    assert!(matches!((&queued, &working), (Err(ModelError::Unavailable(_)), Err(ModelError::OutOfTime))));
}

#[tokio::test]
async fn requests_beyond_the_servers_slots_wait_on_this_side() {
    let mock = Mock::start(|n| if n == 0 { hang_after(String::new()) } else { fine() });
    let model = connect(&ModelConfig { slots: Some(1), ..config(mock.base_url()) }).await;
    let (slow, next) = (Request { time_left: Some(Duration::from_millis(500)), ..request() }, request());
    let (_, second) = tokio::join!(biased; model.complete(&slow), model.complete(&next));
    assert!(second.unwrap().timing.queue_ms >= 450);
}

/// Stops a server under a request, and starts one with this window once the client says that it is waiting.
async fn restart_with(window: u32) -> (Result<Reply, ModelError>, usize) {
    let mock = Mock::start(|_| fine());
    mock.serve(llama_cpp(4096));
    let (model, mut progress) = watched(&config(mock.base_url())).await;
    let address = mock.server.address;
    let _port = mock.stop();
    let restart = async {
        assert!(
            matches!(progress.recv().await, Some(Progress::Waiting { reason }) if reason.contains("cannot reach"))
        );
        let loading = json!({"error": {"code": 503, "message": "Loading model"}});
        let mock = Mock::start_at(address, vec![("/props".into(), loading)], |_| fine());
        while !matches!(progress.recv().await, Some(Progress::Waiting { reason }) if reason.contains("Loading"))
        {
        }
        mock.serve(llama_cpp(window));
        mock
    };
    let request = request();
    let (outcome, mock) = tokio::join!(model.complete(&request), restart);
    (outcome, mock.requests().len())
}

#[tokio::test]
async fn a_server_that_goes_away_pauses_the_request_until_it_is_back() {
    assert!(matches!(restart_with(4096).await, (Ok(_), 1)));
}

#[tokio::test]
async fn a_server_that_comes_back_with_other_settings_stops_the_run() {
    let (Err(ModelError::Fatal(error)), 0) = restart_with(2048).await else { panic!("it was used") };
    assert!(error.message.contains("context_window was 4096 and is now 2048"), "{error}");
}

#[tokio::test]
async fn a_restart_between_two_requests_is_noticed_too() {
    let mock = Mock::start(|_| fine());
    mock.serve(llama_cpp(4096));
    let model = connect(&config(mock.base_url())).await;
    model.complete(&request()).await.unwrap();
    mock.serve(llama_cpp(8192));
    assert!(matches!(model.complete(&request()).await, Err(ModelError::Fatal(_))));
}

#[tokio::test]
async fn a_server_that_stays_away_stops_the_run_when_patience_ends() {
    let mock = Mock::start(|_| status(502, "Bad Gateway"));
    let model = connect(&ModelConfig { patience_seconds: Some(0.3), ..config(mock.base_url()) }).await;
    mock.serve(vec![("/v1/models".into(), json!({"error": {"code": 502}}))]);
    let Err(ModelError::Fatal(error)) = model.complete(&request()).await else { panic!("it went on") };
    assert!(error.hint.unwrap().contains("patience_seconds"));
}

/// Whether the second turn overflows, given the server's two prompt counts and what was added between them.
async fn overflows(
    window: Option<u32>,
    counts: [u64; 2],
    added: impl Fn(Request, &Reply) -> Request,
) -> bool {
    let call = json!({"id": "a", "function": {"name": "bash", "arguments": "{}"}});
    let mock =
        Mock::start(move |n| whole(json!({"reasoning": "hm ".repeat(200), "tool_calls": [call]}), counts[n]));
    let model = connect(&ModelConfig { context_window: window, ..config(mock.base_url()) }).await;
    let first = model.complete(&request()).await.unwrap();
    matches!(model.complete(&added(request(), &first)).await, Err(ModelError::Overflow))
}

#[tokio::test]
async fn history_that_a_server_drops_in_silence_is_overflow() {
    let long = |request, reply: &Reply| after(request, reply, &"word ".repeat(5000));
    assert!(overflows(Some(4096), [300, 4096], long).await);
    assert!(overflows(Some(4096), [300, 280], long).await);
    assert!(overflows(None, [4096, 4096], long).await);

    assert!(!overflows(Some(8192), [300, 5400], long).await);
    assert!(!overflows(None, [10, 10], long).await, "a constant that is no window");
    assert!(!overflows(Some(4096), [10, 10], long).await, "a constant that is no count");
    let compacted = |request, reply: &Reply| Request { system: "A summary.".into(), ..long(request, reply) };
    assert!(!overflows(None, [4000, 3000], compacted).await);
    let reminded = |request, reply: &Reply| {
        let mut request = long(request, reply);
        request.messages.push(Message::User { text: "Go on.".into() });
        request
    };
    assert!(!overflows(None, [4000, 3900], reminded).await, "a template may drop earlier reasoning");
}

#[tokio::test]
async fn a_call_that_the_server_cannot_parse_is_the_models_slip_and_earns_no_second_try() {
    let in_stream =
        event_text(&[json!({"error": {"code": 500, "message": "Failed to parse input at pos 7"}})]);
    for (code, body) in
        [(500, "error parsing tool call: raw='echo prompt too long'".into()), (200, in_stream)]
    {
        let (reply, sent) = outcome(move |_| status(code, &body)).await;
        let reply = reply.unwrap();
        assert!(sent == 1 && reply.message.calls[0].fault.is_some());
        assert_eq!(reply.repairs, ["unreadable_call"]);
    }
}

#[tokio::test]
async fn a_strict_server_gets_the_fields_that_it_asks_for_but_the_users_own_are_never_dropped() {
    let mock = Mock::start(|n| match n {
        0 => {
            status(400, "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
        }
        1 => status(422, "extra field: stream_options"),
        2 => fine(),
        _ => status(400, "'temperature' does not support 0.5"),
    });
    let model = connect(&ModelConfig { temperature: Some(0.5), ..config(mock.base_url()) }).await;
    model.complete(&request()).await.unwrap();
    let Err(ModelError::Fatal(error)) = model.complete(&request()).await else { panic!("the run went on") };
    assert!(error.hint.unwrap().ends_with("temperature"));
    let sent = &mock.requests()[3];
    assert_eq!(
        (&sent["max_completion_tokens"], sent.get("max_tokens"), sent.get("stream_options")),
        (&json!(500), None, None)
    );
}

#[tokio::test]
async fn a_server_that_dies_in_silence_does_not_use_up_the_agents_time() {
    let mock = Mock::start(|n| match n {
        0 => hang_after(event_text(&[delta(json!({"content": "Well"}))])),
        _ => fine(),
    });
    mock.serve(llama_cpp(4096));
    let (model, mut progress) = watched(&config(mock.base_url())).await;
    let die_and_return = async {
        while mock.requests().is_empty() {
            tokio::task::yield_now().await;
        }
        mock.serve(vec![("/props".into(), json!({"error": {"code": 504}}))]);
        progress.recv().await;
        mock.serve(llama_cpp(4096));
    };
    let hurried = Request { time_left: Some(Duration::from_millis(300)), ..request() };
    let (reply, ()) = tokio::join!(model.complete(&hurried), die_and_return);
    assert_eq!(reply.unwrap().message.text, "Fine.");
}
