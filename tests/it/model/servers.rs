//! Connecting: what each kind of server says about itself, and settings that cannot work.

use std::sync::Arc;

use evolve::error::Error;
use evolve::model::{self, Api, ModelConfig, Profile, ToolFormat};
use serde_json::{Value, json};

use super::mock::{Mock, documents, fine, llama_cpp, status};
use super::{KEY, KEY_ENV, config, connect, request};

async fn try_profile(served: Vec<(String, Value)>, model: Option<&str>) -> Result<Profile, Error> {
    let mock = Mock::start(|_| fine());
    mock.serve(served);
    let config = ModelConfig { model: model.map(Into::into), ..config(mock.base_url()) };
    let model = model::connect(&config, Arc::new(|_| {})).await;
    assert!(mock.requests().is_empty());
    Ok(model?.profile().clone())
}

async fn refusal(config: ModelConfig) -> String {
    format!("{:?}", model::connect(&config, Arc::new(|_| {})).await.err().expect("a refusal"))
}

#[tokio::test]
async fn llama_cpps_fingerprint_has_its_real_window_and_nothing_that_varies() {
    let profile = try_profile(llama_cpp(4096), None).await.unwrap();
    assert_eq!(
        (profile.name.as_str(), profile.context_window, profile.native_tools),
        ("m.gguf", Some(4096), true)
    );
    assert_eq!(profile.settings["default.temperature"], "0.8");
    assert_eq!(profile.settings, try_profile(llama_cpp(4096), None).await.unwrap().settings);
    assert!(!format!("{profile:?}").contains("/models") && !format!("{profile:?}").contains("127.0.0.1"));
}

#[tokio::test]
async fn a_template_without_tools_gets_the_text_format_unless_the_user_insists() {
    let mut served = llama_cpp(4096);
    served[1].1["chat_template_caps"]["supports_tools"] = false.into();
    for (tool_format, sends_tools) in [(ToolFormat::Auto, false), (ToolFormat::Native, true)] {
        let mock = Mock::start(|_| fine());
        mock.serve(served.clone());
        let model = connect(&ModelConfig { tool_format, ..config(mock.base_url()) }).await;
        model.complete(&request()).await.unwrap();
        assert_eq!(mock.requests()[0].get("tools").is_some(), sends_tools);
        assert_eq!(model.profile().settings["tool_format"] == "native", sends_tools);
    }
}

#[tokio::test]
async fn vllm_ollama_and_lm_studio_give_the_window_in_use_and_their_model_names() {
    let vllm = json!({"/v1/models": {"data": [{"id": "qwen", "max_model_len": 4096, "root": "/w/Qwen"}]}});
    let ollama = json!({
        "/api/tags": {"models": [{"name": "qwen:latest", "digest": "abc"}, {"name": "other:1b", "digest": "def"}]},
        "/api/ps": {"models": [{"name": "qwen:latest", "context_length": 4096}]},
        "/api/show": {"capabilities": ["completion", "tools"], "model_info": {"qwen.context_length": 262144}},
    });
    let loaded =
        json!({"id": "qwen", "state": "loaded", "max_context_length": 262144, "loaded_context_length": 4096});
    let lm_studio = json!({"/api/v0/models": {"data": [loaded]}, "/props": {"error": "Unexpected endpoint"}});
    for (server, served) in [("vLLM", vllm), ("Ollama", ollama), ("LM Studio", lm_studio)] {
        let profile = try_profile(documents(served.clone()), Some("qwen")).await.unwrap();
        assert_eq!((profile.settings["server"].as_str(), profile.context_window), (server, Some(4096)));
        let error = try_profile(documents(served), Some("qwne")).await.unwrap_err();
        assert!(error.message.contains("qwne") && error.hint.unwrap().contains(": qwen"));
    }
}

#[tokio::test]
async fn a_model_is_never_guessed_among_several_or_loaded_with_a_window_that_nobody_chose() {
    let several = documents(json!({"/v1/models": {"data": [{"id": "a"}, {"id": "b"}]}}));
    assert!(try_profile(several.clone(), None).await.unwrap_err().hint.unwrap().ends_with("a, b"));
    assert_eq!(try_profile(several, Some("unlisted")).await.unwrap().name, "unlisted");
    let unloaded = documents(json!({"/api/v0/models": {"data": [{"id": "a", "state": "not-loaded"}]}}));
    assert!(try_profile(unloaded, Some("a")).await.unwrap_err().message.contains("lms load a"));
}

#[tokio::test]
async fn sampling_and_extra_fields_are_sent_and_fingerprinted() {
    let mock = Mock::start(|_| fine());
    let table = format!(
        "api = 'openai'\nbase_url = '{}'\ntemperature = 0.5\nextra_body = {{ top_k = 20, kwargs = {{ b = 1, a = false }} }}",
        mock.base_url()
    );
    let model = connect(&toml::from_str(&table).unwrap()).await;
    model.complete(&request()).await.unwrap();
    let (sent, settings) = (&mock.requests()[0], &model.profile().settings);
    assert_eq!((&sent["temperature"], &sent["top_k"], sent.get("top_p")), (&json!(0.5), &json!(20), None));
    assert_eq!((&*settings["temperature"], &*settings["kwargs"]), ("0.5", r#"{"a":false,"b":1}"#));
}

#[tokio::test]
async fn the_usual_ways_of_writing_an_address_all_work() {
    let mock = Mock::start(|_| fine());
    mock.serve(llama_cpp(4096));
    for ending in ["", "/", "/v1/ ", "/v1/chat/completions"] {
        let model = connect(&config(format!("{}{ending}", mock.server.url()))).await;
        assert_eq!(model.complete(&request()).await.unwrap().message.text, "Fine.");
    }
}

#[tokio::test]
async fn settings_that_cannot_work_are_refused_by_name_without_quoting_a_secret() {
    let mock = Mock::start(|_| fine());
    let good = config(mock.base_url());
    let cases = [
        (config("127.0.0.1".into()), "base_url is not"),
        (config(mock.base_url().replace("//", "//me:secret@")), "api_key_env"),
        (ModelConfig { api_key_env: Some("sk_secret1".into()), ..good.clone() }, "never the key itself"),
        (
            ModelConfig { api_key_env: Some("EVOLVE_UNSET_KEY".into()), ..good.clone() },
            "export EVOLVE_UNSET_KEY",
        ),
        (ModelConfig { temperature: Some(f64::NAN), ..good.clone() }, "temperature"),
        (ModelConfig { stall_seconds: Some(-1.0), ..good.clone() }, "stall_seconds"),
        (
            ModelConfig {
                extra_body: [("stream".into(), false.into())].into_iter().collect(),
                ..good.clone()
            },
            "stream",
        ),
        (ModelConfig { api: Api::Embedded, ..good.clone() }, "uses no server"),
        (ModelConfig { api: Api::Anthropic, ..good.clone() }, "needs a model"),
    ];
    for (config, cause) in cases {
        let error = refusal(config).await;
        assert!(error.contains(cause) && !error.contains("secret"), "{error}");
    }
    let _port = mock.stop();
    assert!(refusal(good).await.contains("start it, or correct base_url"));
}

#[tokio::test]
async fn a_key_is_sent_only_when_named_and_never_shown() {
    let mock = Mock::start(|_| status(403, format!("{KEY} may not do that")));
    let keyless = config(mock.base_url());
    connect(&keyless).await.complete(&request()).await.unwrap_err();
    assert_eq!(mock.header("authorization"), None);

    let model = connect(&ModelConfig { api_key_env: Some(KEY_ENV.into()), ..keyless }).await;
    let shown = format!("{:?} {:?}", model.complete(&request()).await, model.profile());
    assert_eq!(mock.header("authorization"), Some(format!("Bearer {KEY}")));
    assert!(shown.contains("[key] may not") && !shown.contains(KEY), "{shown}");
}

#[tokio::test]
async fn a_key_that_is_refused_only_outside_the_api_matters_only_on_llama_cpp() {
    let served = |owner| {
        documents(
            json!({"/v1/models": {"data": [{"id": "a", "owned_by": owner}]}, "/props": {"error": {"code": 401}}}),
        )
    };
    assert_eq!(try_profile(served("gateway"), None).await.unwrap().name, "a");
    assert!(try_profile(served("llamacpp"), None).await.unwrap_err().message.contains("API key"));
}
