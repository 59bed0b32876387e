//! Runs commands through one long-lived bash at the far end of a byte stream, whatever the engine.
//! That spares each command the engine's own cost of starting a process.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use regex::bytes::Regex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{Mutex, oneshot};
use tokio::time::timeout;

use super::{Command, Output, Role, quote};
use crate::error::{Error, Result};

/// What the engine has to run, with the stream as its standard input and output.
pub const PROGRAM: [&str; 3] = ["bash", "--norc", "-s"];

/// How long the shell may take over anything but the command itself.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a killed command's last output may take to arrive.
const LAST_OUTPUT_TIMEOUT: Duration = Duration::from_secs(2);
/// Linux refuses a longer argument.
const MAX_SCRIPT_BYTES: usize = 128 * 1024 - 1;
/// No marker line is longer than this.
const MARKER_LINE_BYTES: usize = 64;

pub struct Shell(Arc<Mutex<Option<Stream>>>);

impl Shell {
    /// The input of commands is kept in the first of the `spools` folders that can be written.
    pub async fn open(
        reader: impl AsyncRead + Send + 'static,
        writer: impl AsyncWrite + Send + 'static,
        spools: &[&str],
    ) -> Result<Self> {
        let mut stream = Stream { reader: Box::pin(reader), writer: Box::pin(writer), unread: Vec::new() };
        let marker = Marker::new();
        let setup = format!("{}\n__open {} {}\n", include_str!("shell.sh"), marker.0, spools.join(" "));
        let mut noise = Tail::new(2000);
        let opened = async {
            stream.send(setup.as_bytes()).await?;
            answer(stream.read_to(&marker, &mut noise)).await
        };
        match opened.await {
            Ok(_) => Ok(Self(Arc::new(Mutex::new(Some(stream))))),
            Err(error) => {
                let said = noise.into_output(None).text();
                let cause = if said.trim().is_empty() { error.to_string() } else { said };
                Err(Error::new(format!("the sandbox's shell did not start: {}", cause.trim())))
            }
        }
    }

    /// Commands take turns. Dropping the future kills the command, as a timeout does.
    pub async fn run(&self, workdir: &str, command: Command) -> io::Result<Output> {
        if let Some(problem) = unrunnable(&command) {
            let bytes = format!("bash: {problem}\n").into_bytes();
            return Ok(Output { total_bytes: bytes.len() as u64, bytes, exit_code: Some(126) });
        }
        let mut slot = self.0.clone().lock_owned().await;
        // A stream that fails is out of step, and is not put back.
        let mut stream = slot.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let workdir = workdir.to_owned();
        let (mut reply, result) = oneshot::channel();
        tokio::spawn(async move {
            let output = stream.run(&workdir, &command, reply.closed()).await;
            *slot = output.is_ok().then_some(stream);
            let _ = reply.send(output);
        });
        result.await.map_err(io::Error::other)?
    }
}

fn unrunnable(command: &Command) -> Option<&'static str> {
    let variables = command.env.iter().flat_map(|(name, value)| [name, value]);
    if variables.chain([&command.script]).any(|text| text.contains('\0')) {
        return Some("a command cannot contain a NUL character");
    }
    (command.script.len() > MAX_SCRIPT_BYTES).then_some("the command is longer than 128 KiB")
}

async fn answer<T>(step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(ANSWER_TIMEOUT, step).await?
}

struct Stream {
    reader: Pin<Box<dyn AsyncRead + Send>>,
    writer: Pin<Box<dyn AsyncWrite + Send>>,
    unread: Vec<u8>,
}

impl Stream {
    async fn run(&mut self, workdir: &str, command: &Command, cancelled: impl Future) -> io::Result<Output> {
        let marker = Marker::new();
        let variables: String = command
            .env
            .iter()
            .map(|(name, value)| format!(" {}", quote(&format!("{name}={value}"))))
            .collect();
        // What the rig's own commands print is parsed.
        let notice = match command.role {
            Role::Root => String::new(),
            _ => format!("The working directory {workdir} is gone, so this ran in /\n"),
        };
        let words = [workdir, &notice, &command.script].map(quote).join(" ");
        let call = format!("__start {} {} {words}{variables}\n", marker.0, command.stdin.len());
        self.send(call.as_bytes()).await?;
        self.send(&command.stdin).await?;
        let group = answer(self.read_to(&marker, &mut Tail::new(0))).await?;

        let mut tail = Tail::new(command.keep_bytes);
        let exit_code = tokio::select! {
            code = self.read_to(&marker, &mut tail) => Some(code?),
            () = tokio::time::sleep(command.timeout) => None,
            _ = cancelled => None,
        };
        if exit_code.is_none() {
            self.send(format!("kill -KILL -- -{group}\n").as_bytes()).await?;
            match timeout(LAST_OUTPUT_TIMEOUT, self.read_to(&marker, &mut tail)).await {
                Ok(killed) => drop(killed?),
                Err(_) => tail.push(&std::mem::take(&mut self.unread)),
            }
        }
        self.send(b"__finish\n").await?;
        Ok(tail.into_output(exit_code))
    }

    async fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        for chunk in bytes.chunks(1 << 20) {
            answer(self.writer.write_all(chunk)).await?;
        }
        answer(self.writer.flush()).await
    }

    /// Moves output into `tail` up to the marker's next line, and returns the number on that line.
    async fn read_to(&mut self, marker: &Marker, tail: &mut Tail) -> io::Result<i32> {
        loop {
            if let Some((line, number)) = marker.find(&self.unread) {
                tail.push(&self.unread[..line.start]);
                self.unread.drain(..line.end);
                return Ok(number);
            }
            let certain = self.unread.len().saturating_sub(MARKER_LINE_BYTES);
            tail.push(&self.unread[..certain]);
            self.unread.drain(..certain);
            self.unread.reserve(1 << 16);
            if self.reader.read_buf(&mut self.unread).await? == 0 {
                tail.push(&std::mem::take(&mut self.unread));
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }
}

/// A word that no output holds by chance.
struct Marker(String);

impl Marker {
    fn new() -> Self {
        Self(format!("evolve-{:032x}", fastrand::u128(..)))
    }

    fn find(&self, bytes: &[u8]) -> Option<(std::ops::Range<usize>, i32)> {
        static LINE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(evolve-[0-9a-f]{32}) ([0-9]{1,9})\n").expect("a valid pattern"));
        let line = LINE.captures_iter(bytes).find(|line| &line[1] == self.0.as_bytes())?;
        Some((line.get(0)?.range(), str::from_utf8(&line[2]).ok()?.parse().ok()?))
    }
}

/// The end of an output of any length.
struct Tail {
    bytes: Vec<u8>,
    keep: usize,
    total: u64,
}

impl Tail {
    fn new(keep: usize) -> Self {
        Self { bytes: Vec::new(), keep, total: 0 }
    }

    fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        self.bytes.extend_from_slice(bytes);
        if self.bytes.len() / 2 > self.keep {
            self.trim();
        }
    }

    fn trim(&mut self) {
        self.bytes.drain(..self.bytes.len().saturating_sub(self.keep));
    }

    fn into_output(mut self, exit_code: Option<i32>) -> Output {
        self.trim();
        Output { bytes: self.bytes, total_bytes: self.total, exit_code }
    }
}
