//! A model's folder as the hub publishes it: `config.json` and `model.safetensors`.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::kernels::{BLOCK, HEAD, PANEL};
use crate::error::{Context, Error, Result};
use crate::files;

pub const CONFIG: &str = "config.json";
pub const WEIGHTS: &str = "model.safetensors";
const MAX_HEADER_BYTES: u64 = 16 << 20;
const UNSUPPORTED: &str = "serve this model with llama.cpp or vLLM, and set api = \"openai\" under [student]";

/// The fields of the hub's format that matter here.
#[derive(Debug, Clone, Deserialize)]
pub struct Config {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub num_key_value_heads: usize,
    pub vocab_size: usize,
    pub max_position_embeddings: usize,
    pub rms_norm_eps: f32,
    pub rope_theta: f64,
}

impl Config {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(CONFIG);
        let json: Value = serde_json::from_str(&files::read_text(&path)?).context(path.display())?;
        let require = |holds: bool, what: &str| match holds {
            true => Ok(()),
            false => Err(Error::new(format!("{}: the embedded student needs {what}", path.display()))
                .hint(UNSUPPORTED)),
        };
        require(json["model_type"] == "llama" && json["hidden_act"] == "silu", "a Llama model")?;
        require(json["attention_bias"] != true && json["mlp_bias"] != true, "layers with no bias")?;
        require(json["rope_scaling"].is_null(), "unscaled positions")?;
        require(json["tie_word_embeddings"] == true, "tied embeddings")?;
        let config = Self::deserialize(&json).context(path.display())?;
        let Self { hidden_size, intermediate_size, num_attention_heads: heads, vocab_size, .. } = config;
        let (layers, positions) = (config.num_hidden_layers, config.max_position_embeddings);
        let sizes = [hidden_size, intermediate_size, heads, vocab_size, layers, positions];
        require(sizes.iter().all(|size| (1..1 << 20).contains(size)), "sizes from 1 to a million")?;
        require(
            hidden_size == heads * HEAD && heads.is_multiple_of(config.num_key_value_heads),
            "heads 64 wide",
        )?;
        require(
            intermediate_size.is_multiple_of(BLOCK) && vocab_size.is_multiple_of(PANEL),
            "round layer sizes",
        )?;
        Ok(config)
    }
}

pub struct Tensors {
    file: File,
    index: HashMap<String, Value>,
    data_start: u64,
    length: u64,
}

/// Where a bf16 tensor starts in the file.
#[derive(Clone, Copy)]
pub struct Offset(u64);

impl Tensors {
    pub fn open(folder: &Path) -> Result<Self> {
        let mut file = File::open(folder.join(WEIGHTS))?;
        let mut header_length = [0; 8];
        file.read_exact(&mut header_length)?;
        let header_length = u64::from_le_bytes(header_length).min(MAX_HEADER_BYTES);
        let header = std::io::BufReader::new((&file).take(header_length));
        let index = serde_json::from_reader(header).context("not a safetensors file")?;
        Ok(Self { index, data_start: 8 + header_length, length: file.metadata()?.len(), file })
    }

    pub fn find(&self, name: &str, shape: &[usize]) -> Result<Offset> {
        let entry = self.index.get(name).filter(|entry| entry["shape"] == Value::from(shape));
        let entry = entry.ok_or_else(|| Error::new(format!("no tensor {name} of shape {shape:?}")))?;
        if entry["dtype"] != "BF16" {
            return Err(Error::new(format!("{name} is {}, not BF16", entry["dtype"])).hint(UNSUPPORTED));
        }
        let start = self.data_start.saturating_add(entry["data_offsets"][0].as_u64().unwrap_or(u64::MAX));
        if start.saturating_add(2 * shape.iter().product::<usize>() as u64) > self.length {
            return Err(Error::new(format!("the file ends before {name} does")));
        }
        Ok(Offset(start))
    }

    /// The bytes of `count` values, after the first `skip`.
    pub fn read(&self, tensor: Offset, skip: usize, count: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; 2 * count];
        self.file.read_exact_at(&mut bytes, tensor.0 + 2 * skip as u64)?;
        Ok(bytes)
    }

    /// The file's SHA-256, as the hub shows it.
    pub fn digest(&self) -> Result<String> {
        let mut hasher = Sha256::new();
        let mut buffer = vec![0; 1 << 18];
        for offset in (0..self.length).step_by(buffer.len()) {
            buffer.truncate((self.length - offset) as usize);
            self.file.read_exact_at(&mut buffer, offset)?;
            hasher.update(&buffer);
        }
        Ok(hex::encode(hasher.finalize()))
    }
}
