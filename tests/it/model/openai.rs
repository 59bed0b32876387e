use evolve::model::ModelError;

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
