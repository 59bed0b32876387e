//! A server's address and key, and plain requests to it.

use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, ClientBuilder, RequestBuilder, Response, Url};
use serde_json::Value;

use super::failure::{self, Failure};
use crate::error::{Context, Error, Result};
use crate::model::ModelConfig;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_DOCUMENT_BYTES: usize = 16 << 20;

/// How one provider is addressed.
pub struct Provider {
    pub base_url: &'static str,
    /// Read only for the provider's own host.
    pub key_env: &'static str,
    pub key_header: &'static str,
    pub key_prefix: &'static str,
    pub headers: &'static [(&'static str, &'static str)],
    pub completion_path: &'static str,
}

/// Has no `Debug`, as it holds the key.
pub struct Endpoint {
    client: Client,
    /// Without a trailing slash.
    pub base: String,
    pub is_providers_own: bool,
    key: Option<String>,
}

fn client_builder() -> ClientBuilder {
    crate::tls::install();
    Client::builder()
        .user_agent(concat!("evolve/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
}

fn build(builder: ClientBuilder) -> Result<Client> {
    builder.build().context("cannot set up HTTPS").hint("install ca-certificates, or set SSL_CERT_FILE")
}

/// A client for downloads, which trusts the system's certificates.
pub fn http_client() -> Result<Client> {
    build(client_builder())
}

pub fn is_loopback(host: &str) -> bool {
    matches!(host, "localhost" | "127.0.0.1" | "[::1]")
}

impl Endpoint {
    pub fn new(config: &ModelConfig, provider: &Provider) -> Result<Self> {
        let url = parse_base(config.base_url.as_deref().unwrap_or(provider.base_url))?;
        let is_providers_own = url.origin() == parse_base(provider.base_url)?.origin();
        let variable = config.api_key_env.as_deref().or(is_providers_own.then_some(provider.key_env));
        let key = variable.map(|name| read_key(name.trim())).transpose()?;

        let fixed = provider.headers.iter();
        let mut headers: HeaderMap = fixed
            .map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)))
            .collect();
        if let Some(key) = &key {
            let mut value = HeaderValue::from_str(&format!("{}{key}", provider.key_prefix))
                .context("the API key cannot be sent")
                .hint("the variable must hold the key alone, on one line")?;
            value.set_sensitive(true);
            headers.insert(provider.key_header, value);
        }
        // A redirect would carry the key and the conversation to a host that the user never named.
        let mut builder =
            client_builder().default_headers(headers).redirect(reqwest::redirect::Policy::none());
        if url.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        if url.host_str().is_some_and(is_loopback) {
            builder = builder.no_proxy();
        }
        let base = url.as_str().trim_end_matches('/');
        let base = base.trim_suffix(provider.completion_path).to_owned();
        Ok(Self { client: build(builder)?, base, is_providers_own, key })
    }

    /// Where a server keeps what is not part of the provider's interface.
    pub fn root(&self) -> &str {
        self.base.trim_suffix("/v1")
    }

    pub fn post(&self, url: &str, body: &Value) -> RequestBuilder {
        self.client.post(url).json(body)
    }

    /// `None` when the server is there but has no such document.
    pub async fn get(&self, url: &str) -> Result<Option<Value>, Failure> {
        self.look_up(self.client.get(url).timeout(LOOKUP_TIMEOUT)).await
    }

    pub async fn look_up(&self, request: RequestBuilder) -> Result<Option<Value>, Failure> {
        let response = request.send().await.map_err(|error| Failure::Away(failure::transport(error)))?;
        let status = response.status().as_u16();
        let body = read_document(response).await.map_err(Failure::Away)?;
        match status {
            200 => Ok(serde_json::from_slice(&body).ok()),
            401 | 502..=504 => Err(match failure::classify(status, &HeaderMap::new(), &self.redact(&body)) {
                Failure::Flaky(reason) => Failure::Away(reason),
                other => other,
            }),
            _ => Ok(None),
        }
    }

    /// Servers quote a key that they reject.
    pub fn redact(&self, body: &[u8]) -> String {
        let text = String::from_utf8_lossy(body);
        match &self.key {
            Some(key) => text.replace(key, "[key]"),
            None => text.into_owned(),
        }
    }
}

pub async fn read_document(mut response: Response) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while body.len() < MAX_DOCUMENT_BYTES
        && let Some(chunk) = response.chunk().await.map_err(failure::transport)?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// Errors do not quote the address, which may hold a secret.
fn parse_base(text: &str) -> Result<Url> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| {
        Error::new("base_url is not an http or https address").hint("write it like http://127.0.0.1:8080/v1")
    })?;
    if !url.username().is_empty() || url.password().is_some() || url.query().or(url.fragment()).is_some() {
        return Err(Error::new("base_url may not hold a user, a password, a query or a fragment")
            .hint("put a key in an environment variable and name that variable in api_key_env"));
    }
    Ok(url)
}

fn read_key(variable: &str) -> Result<String> {
    let is_name = !variable.is_empty() && !variable.contains(['=', '\0']);
    let key = is_name.then(|| std::env::var(variable).ok()).flatten();
    key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty()).ok_or_else(|| {
        // Anything unlike a variable's name may be the key itself, pasted in the wrong place.
        if is_name && variable.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_') {
            Error::new(format!("the variable {variable} holds no API key")).hint(format!(
                "export {variable}, name another in api_key_env, or set base_url to a server that needs no key"
            ))
        } else {
            Error::new("api_key_env names no variable that is set")
                .hint("give the variable's name, such as MY_API_KEY, never the key itself")
        }
    })
}
