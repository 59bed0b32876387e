//! The bubblewrap process, and the two sockets that lead into it.

use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tokio::sync::{oneshot, watch};

use crate::error::{Context, Result};

/// Dropping it kills the sandbox.
pub struct Process {
    pid: Pid,
    ending: watch::Receiver<Option<Ending>>,
}

#[derive(Clone, Default)]
pub struct Ending {
    pub status: Option<ExitStatus>,
    complaint: String,
}

impl Process {
    /// The sockets are the command's standard input and standard output. Each works both ways.
    pub async fn spawn(mut command: Command) -> Result<(Self, [tokio::net::UnixStream; 2])> {
        let ((first, stdin), (second, stdout)) = (socket()?, socket()?);
        command.stdin(stdin).stdout(stdout).stderr(Stdio::piped());
        let (started, pid) = oneshot::channel();
        let (ended, ending) = watch::channel(None);
        // The sandbox dies with the thread that spawned it, so it gets a thread that outlives it.
        std::thread::Builder::new().name("sandbox".into()).spawn(move || {
            let spawned = command.spawn();
            drop(command);
            let mut child = match spawned {
                Ok(child) => child,
                Err(error) => return drop(started.send(Err(error))),
            };
            if started.send(Ok(Pid::from_child(&child))).is_err() {
                let _ = child.kill();
            }
            let mut complaint = String::new();
            if let Some(stderr) = child.stderr.take() {
                let _ = stderr.take(4096).read_to_string(&mut complaint);
            }
            let _ = ended.send(Some(Ending { status: child.wait().ok(), complaint }));
        })?;
        let pid = pid.await?.context("cannot start bubblewrap")?;
        Ok((Self { pid, ending }, [first, second]))
    }

    pub async fn ended(&self) -> Ending {
        let mut ending = self.ending.clone();
        ending.wait_for(Option::is_some).await.ok().and_then(|ending| ending.clone()).unwrap_or_default()
    }

    /// Returns what bubblewrap printed.
    pub async fn kill(&self) -> String {
        self.signal();
        self.ended().await.complaint.trim().to_owned()
    }

    fn signal(&self) {
        if self.ending.borrow().is_none() {
            let _ = kill_process(self.pid, Signal::KILL);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal();
    }
}

fn socket() -> std::io::Result<(tokio::net::UnixStream, OwnedFd)> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    Ok((tokio::net::UnixStream::from_std(ours)?, theirs.into()))
}
