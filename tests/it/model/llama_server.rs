//! The real binary against a real `llama-server`. scripts/check-llama-server.sh installs one and runs these.

use std::io::{BufRead, BufReader};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::binary::{Evolve, Process, TASK, complete, project};

const WINDOW: u32 = 2048;
const SHORT_TRIALS: &str = "turns = 2\nreply_tokens = 48\ntool_seconds = 2";

fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

/// Returns once the port is open, which is before the model has loaded.
fn llama_server(address: SocketAddr, window: u32) -> Process {
    let setting = |name| std::env::var(name).expect("run scripts/check-llama-server.sh");
    let mut command = Command::new(setting("EVOLVE_TEST_LLAMA_SERVER"));
    command.args(["--model", &setting("EVOLVE_TEST_GGUF"), "--jinja", "--parallel", "1", "--threads", "1"]);
    command.args([
        "--host",
        "127.0.0.1",
        "--port",
        &address.port().to_string(),
        "--ctx-size",
        &window.to_string(),
    ]);
    let server = Process(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    let is_open = |_| {
        std::thread::sleep(Duration::from_millis(50));
        TcpStream::connect(address).is_ok()
    };
    assert!((0..1200).any(is_open), "llama-server did not start");
    server
}

/// Kills the server after the first of three trials, and starts it with `window` once the run has paused.
fn run_across_a_restart(window: u32) -> (Evolve, TempDir, Process) {
    let address = free_address();
    let server = llama_server(address, WINDOW);
    let project = project(&format!("http://{address}"), "", SHORT_TRIALS);
    let mut run = Evolve::start(project.path(), &["run", TASK, "--harness", "bare", "--attempts", "3"]);
    assert_ne!(run.next_record()["status"], "invalid");
    drop(server);
    let mut stderr = BufReader::new(run.process.0.stderr.as_mut().unwrap()).lines();
    assert!(stderr.any(|line| line.unwrap().contains("Waiting: cannot reach")));
    (run, project, llama_server(address, window))
}

#[test]
#[ignore = "needs llama-server: scripts/check-llama-server.sh"]
fn a_run_outlives_an_outage_and_records_the_servers_own_settings_and_timings() {
    let (run, project, _server) = run_across_a_restart(WINDOW);
    let trials = run.finish();
    assert_eq!(trials.len(), 2);
    for trial in &trials {
        assert!(trial["status"] != "invalid" && trial["retry"] == 0, "{trial}");
        for counted in ["prompt_tokens", "output_tokens", "prefill_ms", "decode_ms"] {
            assert!(trial["cost"][counted].as_u64().unwrap() > 0, "{trial}");
        }
    }
    assert!(trials[1]["cost"]["cached_tokens"].as_u64().unwrap() > 0);

    let trace = Evolve::start(project.path(), &["trace", trials[0]["id"].as_str().unwrap()]).finish();
    let conditions = &trace[0]["conditions"];
    assert_eq!(conditions["student.server"], "llama.cpp");
    assert_eq!(conditions["student.context_window"], WINDOW.to_string());
    assert!(conditions["student.tool_format"].as_str().unwrap().starts_with("text"));
}

#[test]
#[ignore = "needs llama-server: scripts/check-llama-server.sh"]
fn a_restart_with_another_window_stops_the_run() {
    let (mut run, _project, _server) = run_across_a_restart(WINDOW / 2);
    let stderr = run.rest_of_stderr();
    assert!(stderr.contains("context_window was 2048 and is now 1024"), "{stderr}");
    assert!(!run.process.0.wait().unwrap().success());
}

#[tokio::test]
#[ignore = "needs llama-server: scripts/check-llama-server.sh"]
async fn the_proxy_passes_on_overflow_and_takes_a_history_with_a_broken_call() {
    let address = free_address();
    let (_server, direct) = (llama_server(address, WINDOW), format!("http://{address}/v1"));
    let project = project(&direct, "tool_format = 'native'", "");
    let mut proxy = Evolve::start(project.path(), &["proxy", "--port", "0"]);
    let proxied = proxy.next_record()["base_url"].as_str().unwrap().to_owned();
    let chat = |messages: Value| json!({"messages": messages, "max_tokens": 8});

    let (status, error) =
        complete(&proxied, &chat(json!([{"role": "user", "content": "1 ".repeat(3000)}]))).await;
    assert_eq!((status, &error["error"]["code"]), (400, &json!("context_length_exceeded")));

    let call = json!({"id": "a", "type": "function", "function": {"name": "bash", "arguments": "{"}});
    let poisoned = chat(json!([
        {"role": "user", "content": "List the files."},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": "bad arguments"},
    ]));
    let (status, reply) = complete(&proxied, &poisoned).await;
    assert!(status == 200 && reply["usage"]["completion_tokens"].as_u64().unwrap() > 0, "{reply}");
}
