//! The endpoint on loopback.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::time::timeout;

use super::answer::EVENT_STREAM;
use super::{Answer, FaultyCalls, Translator};
use crate::error::{Context, Error, Result};
use crate::model::remote::is_loopback;
use crate::model::{Model, ModelError, Reply};

const MAX_REQUEST_BYTES: usize = 32 << 20;
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(60);
/// A reply is repaired whole before any of it is sent, so a slow one needs signs of life.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// Told the outcome of each completion.
pub type OnReply = Arc<dyn Fn(&Result<Reply, ModelError>) + Send + Sync>;

pub struct Proxy {
    listener: TcpListener,
    /// Ends in `/v1`.
    pub base_url: String,
}

struct Shared {
    model: Arc<dyn Model>,
    translator: Translator,
    on_reply: OnReply,
}

impl Proxy {
    /// Port 0 takes any free one.
    pub async fn bind(port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .context(format_args!("cannot listen on port {port}"))
            .hint("choose another port, or 0 for any free one")?;
        Ok(Self { base_url: format!("http://{}/v1", listener.local_addr()?), listener })
    }

    /// Runs until it is dropped.
    pub async fn serve(self, model: Arc<dyn Model>, on_reply: OnReply) -> Result<()> {
        let translator = Translator::new(&model.profile().name, FaultyCalls::Withhold);
        let routes =
            Router::new().fallback(route).with_state(Arc::new(Shared { model, translator, on_reply }));
        let listener = self.listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        Ok(axum::serve(listener, routes).await?)
    }
}

async fn route(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    if !is_addressed_locally(request.headers()) {
        let error = Error::new("only programs on this machine are served").hint("address it as 127.0.0.1");
        return Answer::error(403, "not_local", &error).into_response();
    }
    let path = request.uri().path().trim_end_matches('/');
    match (request.method(), path.trim_prefix("/v1")) {
        (&Method::POST, "/chat/completions") => complete(shared, request.into_body()).await,
        (&Method::GET, "/models") => {
            let profile = shared.model.profile();
            let model = json!({
                "id": profile.name,
                "object": "model",
                "created": 0,
                "owned_by": "evolve",
                "context_length": profile.context_window,
            });
            Answer::json(200, &json!({"object": "list", "data": [model]})).into_response()
        }
        _ => {
            let error =
                Error::new("no such endpoint").hint("use POST /v1/chat/completions or GET /v1/models");
            Answer::error(404, "not_found", &error).into_response()
        }
    }
}

/// A web page can send requests to loopback too, and would spend the user's key.
fn is_addressed_locally(headers: &HeaderMap) -> bool {
    [header::HOST, header::ORIGIN].iter().filter_map(|name| headers.get(name)).all(|value| {
        Uri::try_from(value.as_bytes()).is_ok_and(|address| address.host().is_some_and(is_loopback))
    })
}

async fn complete(shared: Arc<Shared>, body: Body) -> Response {
    let Ok(Ok(body)) = timeout(UPLOAD_TIMEOUT, axum::body::to_bytes(body, MAX_REQUEST_BYTES)).await else {
        let error =
            Error::new(format!("the request is over {} MiB, or never ended", MAX_REQUEST_BYTES >> 20));
        return Answer::error(413, "request_too_large", &error).into_response();
    };
    let chat = match shared.translator.read(&body) {
        Ok(chat) => chat,
        Err(refusal) => return refusal.into_response(),
    };
    let is_stream = chat.stream;
    let mut answer = Box::pin(async move {
        let outcome = shared.model.complete(&chat.request).await;
        (shared.on_reply)(&outcome);
        outcome
            .map_or_else(|failure| Answer::failure(&failure), |reply| shared.translator.write(&chat, &reply))
    });
    if !is_stream {
        return answer.await.into_response();
    }
    // Failures come early, and keep their own status as long as the stream has not begun.
    if let Ok(answer) = timeout(KEEP_ALIVE, &mut answer).await {
        return answer.into_response();
    }
    let events = futures_util::stream::unfold(Some(answer), |answer| async {
        let mut answer = answer?;
        Some(match timeout(KEEP_ALIVE, &mut answer).await {
            Ok(answer) => (Ok::<_, Infallible>(answer.into_events()), None),
            Err(_) => (Ok(": waiting\n\n".into()), Some(answer)),
        })
    });
    ([(header::CONTENT_TYPE, EVENT_STREAM)], Body::from_stream(events)).into_response()
}

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (status, [(header::CONTENT_TYPE, self.content_type)], self.body).into_response()
    }
}
