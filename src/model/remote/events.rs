//! Splits a response into JSON events, whether it is an event stream or one plain document.
//!
//! A standard event-stream parser would drop the `error:` lines in which llama.cpp reports a failure.

/// Far above the longest reply, with every token in an event of its own.
pub const MAX_RESPONSE_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Events {
    line: Vec<u8>,
    data: Vec<u8>,
    /// Lines that belong to no event: the whole body when the server does not stream.
    plain: Vec<u8>,
    pub is_stream: bool,
}

impl Events {
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Vec<u8>> {
        let mut events = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                events.extend(self.end_line());
            }
        }
        events
    }

    /// What remains when the body ends.
    pub fn finish(&mut self) -> Vec<Vec<u8>> {
        let mut events = self.push(b"\n\n");
        if !self.is_stream {
            events.push(std::mem::take(&mut self.plain));
        }
        events
    }

    fn end_line(&mut self) -> Option<Vec<u8>> {
        let line = std::mem::take(&mut self.line);
        let line = line.trim_ascii_end();
        if let Some(data) = line.strip_prefix(b"data:") {
            self.is_stream = true;
            self.data.extend_from_slice(data.trim_ascii_start());
        } else if let Some(error) = line.strip_prefix(b"error:") {
            self.is_stream = true;
            return Some([b"{\"error\":", error, b"}"].concat());
        } else if line.is_empty() {
            return Some(std::mem::take(&mut self.data)).filter(|data| !data.is_empty());
        } else if !self.is_stream && !line.starts_with(b":") {
            self.plain.extend_from_slice(line);
        }
        None
    }
}
