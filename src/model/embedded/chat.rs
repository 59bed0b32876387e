//! Conversations as tokens, in the ChatML template that SmolLM2 was trained on.

use std::path::Path;

use tokenizers::{DecodeOptions, EncodeOptions, Tokenizer};

use crate::error::{Context, Error, Result};
use crate::model::{Message, Request};
use crate::{digest, files};

pub const TOKENIZER: &str = "tokenizer.json";

pub struct Chat {
    tokenizer: Tokenizer,
    turn_start: u32,
    turn_end: u32,
    pub digest: String,
}

impl Chat {
    pub fn load(folder: &Path, vocabulary: usize) -> Result<Self> {
        let path = folder.join(TOKENIZER);
        let json = files::read_text(&path)?;
        let tokenizer = tokenizers::from_str(&json).map_err(failure).context(path.display())?;
        let markers = tokenizer.token_to_id("<|im_start|>").zip(tokenizer.token_to_id("<|im_end|>"));
        let Some((turn_start, turn_end)) = markers.filter(|_| tokenizer.get_vocab_size(true) <= vocabulary)
        else {
            return Err(Error::new(format!("{} is not a ChatML tokenizer for this model", path.display())));
        };
        Ok(Self { tokenizer, turn_start, turn_end, digest: digest::of(json) })
    }

    /// The conversation, up to where the model's reply begins. The template has no place for tools or calls.
    pub fn prompt(&self, request: &Request) -> Result<Vec<u32>> {
        let mut tokens = Vec::new();
        for (role, text) in turns(request) {
            tokens.push(self.turn_start);
            tokens.extend(self.encode(&format!("{role}\n{text}"))?);
            tokens.push(self.turn_end);
            tokens.extend(self.encode("\n")?);
        }
        tokens.push(self.turn_start);
        tokens.extend(self.encode("assistant\n")?);
        Ok(tokens)
    }

    /// A marker such as `<|im_end|>` in `text` is spelled out, so that no task or file can end a turn.
    fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let mut tokens = Vec::new();
        let options = EncodeOptions::no_specials().with_encode_special_tokens(true);
        self.tokenizer.encode_into(text, &options, &mut tokens).map_err(failure)?;
        Ok(tokens.into_iter().map(|token| token.id()).collect())
    }

    pub fn decode(&self, tokens: &[u32]) -> Result<String> {
        self.tokenizer.decode(tokens, &DecodeOptions::default()).map_err(failure)
    }

    pub fn ends_turn(&self, token: u32) -> bool {
        token == self.turn_end || token == self.turn_start
    }
}

/// The role and text of each turn.
pub fn turns(request: &Request) -> impl Iterator<Item = (&str, &str)> {
    let system = Some(("system", request.system.as_str())).filter(|(_, text)| !text.is_empty());
    system.into_iter().chain(request.messages.iter().map(|message| match message {
        Message::User { text } | Message::ToolResult { text, .. } => ("user", text.as_str()),
        Message::Assistant(assistant) => ("assistant", assistant.text.as_str()),
    }))
}

fn failure(error: tokenizers::Error) -> Error {
    Error::new(format!("the tokenizer failed: {error}"))
}
