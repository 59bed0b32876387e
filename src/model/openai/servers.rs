//! Which program is serving, and what it says about its model and settings.

use std::time::Duration;

use reqwest::Url;
use serde_json::{Value, json};

use crate::digest;
use crate::model::remote::{Endpoint, Facts, Failure};

const MODEL_LOAD_TIMEOUT: Duration = Duration::from_secs(600);
const MODELS_NAMED_IN_HINT: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Server {
    LlamaCpp,
    Vllm,
    Ollama,
    LmStudio,
    Other,
}

impl Server {
    pub async fn identify(endpoint: &mut Endpoint, model: Option<&str>) -> Result<Self, Failure> {
        if endpoint.base == endpoint.root() {
            let versioned = format!("{}/v1", endpoint.base);
            if !entries(endpoint.get(&format!("{versioned}/models")).await?, "data").is_empty() {
                endpoint.base = versioned;
            }
        }
        let models = listed_models(endpoint).await?;
        match Self::recognise(endpoint, model, &models).await {
            // A gateway may guard every other path with another key. llama.cpp lists its models to anyone.
            Err(Failure::Final(_)) if !models.iter().any(|model| model["owned_by"] == "llamacpp") => {
                Ok(Self::Other)
            }
            recognised => recognised,
        }
    }

    async fn recognise(endpoint: &Endpoint, model: Option<&str>, models: &[Value]) -> Result<Self, Failure> {
        Ok(if endpoint.is_providers_own {
            Self::Other
        } else if llama_props(endpoint, model).await?["default_generation_settings"].is_object() {
            Self::LlamaCpp
        } else if models.iter().any(|model| model["max_model_len"].is_u64()) {
            Self::Vllm
        } else if lm_studio_models(endpoint).await?.iter().any(|model| model["state"].is_string()) {
            Self::LmStudio
        } else if ollama_models(endpoint, "tags").await?.iter().any(|model| model["digest"].is_string()) {
            Self::Ollama
        } else {
            Self::Other
        })
    }

    pub async fn facts(self, endpoint: &Endpoint, model: Option<&str>) -> Result<Facts, Failure> {
        let (name, mut facts) = match self {
            Self::LlamaCpp => ("llama.cpp", llama_cpp(endpoint, model).await?),
            Self::Vllm => ("vLLM", vllm(endpoint, model).await?),
            Self::Ollama => ("Ollama", ollama(endpoint, model).await?),
            Self::LmStudio => ("LM Studio", lm_studio(endpoint, model).await?),
            Self::Other => ("OpenAI-compatible", other(endpoint, model).await?),
        };
        facts.is_self_hosted = self != Self::Other;
        facts.counts_as_it_goes = matches!(self, Self::LlamaCpp | Self::Vllm);
        note(&mut facts, "server", &name.into());
        Ok(facts)
    }
}

async fn llama_cpp(endpoint: &Endpoint, model: Option<&str>) -> Result<Facts, Failure> {
    let props = llama_props(endpoint, model).await?;
    let models = listed_models(endpoint).await?;
    let entry = match models.as_slice() {
        // With one model loaded it answers to any name.
        [] => &Value::Null,
        [only] => only,
        several => choose(several, "id", model)?,
    };
    let file = props["model_path"].as_str().map(file_name);
    let generation = &props["default_generation_settings"];
    let caps = &props["chat_template_caps"];
    let template = props["chat_template_tool_use"].as_str().or(props["chat_template"].as_str());
    let renders_tools = caps["supports_tools"].as_bool().or(template.map(|text| text.contains("tools")));
    let listed_name = entry["id"].as_str().map(|id| if models.len() == 1 { file_name(id) } else { id });
    let mut facts = Facts {
        model: model.or(listed_name).or(file).unwrap_or("default").into(),
        context_window: size(&generation["n_ctx"]),
        lacks_tools: renders_tools == Some(false) || caps["supports_tool_calls"] == false,
        slots: size(&props["total_slots"]),
        announces_work: true,
        ..Facts::default()
    };
    note(&mut facts, "server_version", &props["build_info"]);
    note(&mut facts, "server_slots", &props["total_slots"]);
    note(&mut facts, "model_file", &file.into());
    note(&mut facts, "model_bytes", &entry["meta"]["size"]);
    note_digest(&mut facts, "chat_template", template);
    for (name, value) in generation["params"].as_object().into_iter().flatten() {
        note(&mut facts, &format!("default.{name}"), value);
    }
    Ok(facts)
}

async fn vllm(endpoint: &Endpoint, model: Option<&str>) -> Result<Facts, Failure> {
    let models = listed_models(endpoint).await?;
    let entry = choose(&models, "id", model)?;
    let version = endpoint.get(&format!("{}/version", endpoint.root())).await?.unwrap_or_default();
    // An adapter's entry has no window of its own.
    let context_window =
        std::iter::once(entry).chain(&models).find_map(|entry| size(&entry["max_model_len"]));
    let mut facts = Facts { model: text(&entry["id"]), context_window, ..Facts::default() };
    note(&mut facts, "server_version", &version["version"]);
    note(&mut facts, "model_file", &entry["root"].as_str().map(file_name).into());
    Ok(facts)
}

async fn ollama(endpoint: &Endpoint, model: Option<&str>) -> Result<Facts, Failure> {
    let tagged = model.map(|name| if name.contains(':') { name.into() } else { format!("{name}:latest") });
    let models = ollama_models(endpoint, "tags").await?;
    let entry = choose(&models, "name", tagged.as_deref())?;
    let about_model = |path: &str| {
        let url = format!("{}/api/{path}", endpoint.root());
        let body = json!({"model": entry["name"], "stream": false});
        endpoint.look_up(endpoint.post(&url, &body).timeout(MODEL_LOAD_TIMEOUT))
    };
    let loaded = async || -> Result<Option<Value>, Failure> {
        Ok(ollama_models(endpoint, "ps").await?.into_iter().find(|running| running["name"] == entry["name"]))
    };
    // The window is known only while the model is loaded. A request with no prompt loads it and generates nothing.
    let mut running = loaded().await?;
    if running.is_none() {
        about_model("generate").await?;
        running = loaded().await?;
    }
    let shown = about_model("show").await?.unwrap_or_default();
    let version = endpoint.get(&format!("{}/api/version", endpoint.root())).await?.unwrap_or_default();
    let mut facts = Facts {
        model: text(&entry["name"]),
        context_window: running.and_then(|running| size(&running["context_length"])),
        lacks_tools: shown["capabilities"].as_array().is_some_and(|all| !all.contains(&"tools".into())),
        may_truncate: true,
        ..Facts::default()
    };
    note(&mut facts, "server_version", &version["version"]);
    // It covers the weights, the template and the Modelfile's parameters.
    note(&mut facts, "model_digest", &entry["digest"].as_str().map(digest::short).into());
    note(&mut facts, "quantization", &entry["details"]["quantization_level"]);
    Ok(facts)
}

async fn lm_studio(endpoint: &Endpoint, model: Option<&str>) -> Result<Facts, Failure> {
    let mut models = lm_studio_models(endpoint).await?;
    if model.is_none() && models.iter().any(|entry| entry["state"] == "loaded") {
        models.retain(|entry| entry["state"] == "loaded" && entry["type"] != "embeddings");
    }
    let entry = choose(&models, "id", model)?;
    let model = text(&entry["id"]);
    if entry["state"] != "loaded" {
        // Loading on demand would pick a small window that nobody chose.
        return Err(Failure::Away(format!(
            "LM Studio has not loaded {model} (run `lms load {model} --context-length N`)"
        )));
    }
    let context_window = size(&entry["loaded_context_length"]);
    let mut facts = Facts { model, context_window, may_truncate: true, ..Facts::default() };
    note(&mut facts, "quantization", &entry["quantization"]);
    Ok(facts)
}

/// Gateways accept names that they do not list, so the list is used only to choose when no name is given.
async fn other(endpoint: &Endpoint, model: Option<&str>) -> Result<Facts, Failure> {
    let models = listed_models(endpoint).await?;
    let model = match model {
        Some(name) => name.into(),
        None if models.is_empty() => "default".into(),
        None => text(&choose(&models, "id", None)?["id"]),
    };
    let entry = models.iter().find(|entry| entry["id"] == model);
    let context_window = entry.and_then(|entry| size(&entry["context_length"]));
    Ok(Facts { model, context_window, may_truncate: !endpoint.is_providers_own, ..Facts::default() })
}

async fn listed_models(endpoint: &Endpoint) -> Result<Vec<Value>, Failure> {
    Ok(entries(endpoint.get(&format!("{}/models", endpoint.base)).await?, "data"))
}

async fn lm_studio_models(endpoint: &Endpoint) -> Result<Vec<Value>, Failure> {
    Ok(entries(endpoint.get(&format!("{}/api/v0/models", endpoint.root())).await?, "data"))
}

async fn ollama_models(endpoint: &Endpoint, list: &str) -> Result<Vec<Value>, Failure> {
    Ok(entries(endpoint.get(&format!("{}/api/{list}", endpoint.root())).await?, "models"))
}

/// In router mode the model must be named.
async fn llama_props(endpoint: &Endpoint, model: Option<&str>) -> Result<Value, Failure> {
    let url = format!("{}/props", endpoint.root());
    let props = endpoint.get(&url).await?.unwrap_or_default();
    let is_router = props["role"] == "router";
    match model.filter(|_| is_router).and_then(|name| Url::parse_with_params(&url, [("model", name)]).ok()) {
        Some(url) => Ok(endpoint.get(url.as_str()).await?.unwrap_or(props)),
        None => Ok(props),
    }
}

fn choose<'a>(models: &'a [Value], key: &str, wanted: Option<&str>) -> Result<&'a Value, Failure> {
    let found = match (wanted, models) {
        (None, [only]) => Some(only),
        (None, _) => None,
        (Some(name), _) => models.iter().find(|entry| entry[key] == name),
    };
    found.ok_or_else(|| {
        let mut names: Vec<&str> = models.iter().filter_map(|entry| entry[key].as_str()).collect();
        names.sort_by_key(|name| wanted.map(|wanted| strsim::levenshtein(name, wanted)));
        names.truncate(MODELS_NAMED_IN_HINT);
        let message = match wanted {
            Some(name) => format!("the model server has no model named {name}"),
            None => format!("the model server offers {} models, and none was chosen", models.len()),
        };
        let hint = match names.join(", ") {
            names if names.is_empty() => "load a model on the server".into(),
            names => format!("set model to one that it serves: {names}"),
        };
        Failure::fatal(message, hint)
    })
}

fn entries(document: Option<Value>, key: &str) -> Vec<Value> {
    document.and_then(|document| document[key].as_array().cloned()).unwrap_or_default()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn size(value: &Value) -> Option<u32> {
    u32::try_from(value.as_u64()?).ok().filter(|size| *size > 0)
}

/// Where a model is stored cannot change a result, and is not for an export to show.
fn file_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit(['/', '\\']).next().unwrap_or(path)
}

fn note(facts: &mut Facts, key: &str, value: &Value) {
    if !value.is_null() {
        facts.settings.insert(key.into(), value.as_str().map_or_else(|| value.to_string(), Into::into));
    }
}

fn note_digest(facts: &mut Facts, key: &str, text: Option<&str>) {
    note(facts, key, &text.map(|text| digest::short(&digest::of(text)).to_owned()).into());
}
