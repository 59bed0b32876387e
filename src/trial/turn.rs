//! A trial's place among the agents in flight, taken only when it needs the student.

use futures_util::future::BoxFuture;
use tokio::sync::{Mutex, SemaphorePermit};

use crate::error::Result;

pub struct Turn<'a>(Mutex<Place<'a>>);

struct Place<'a> {
    wait: Option<BoxFuture<'a, Result<SemaphorePermit<'a>>>>,
    permit: Option<SemaphorePermit<'a>>,
}

impl<'a> Turn<'a> {
    pub fn new(wait: impl Future<Output = Result<SemaphorePermit<'a>>> + Send + 'a) -> Self {
        Self(Mutex::new(Place { wait: Some(Box::pin(wait)), permit: None }))
    }

    /// Only the first call waits.
    pub async fn take(&self) -> Result<()> {
        let mut place = self.0.lock().await;
        if let Some(wait) = place.wait.take() {
            place.permit = Some(wait.await?);
        }
        Ok(())
    }

    pub async fn give_back(&self) {
        self.0.lock().await.permit = None;
    }
}
