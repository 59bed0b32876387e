//! A Llama model's weights, quantised as they are read.

use std::ops::Range;
use std::sync::OnceLock;

use super::checkpoint::{Config, Offset, Tensors};
use super::kernels::{BLOCK, Block, HEAD, Kernels, PANEL, widen_bf16};
use super::pool::Pool;
use crate::error::Result;

/// A range of `Weights::blocks`.
pub type Matrix = Range<usize>;

pub struct Weights {
    /// Every matrix in the order of use, so that a pass reads memory straight through.
    pub blocks: Vec<Block>,
    pub layers: Vec<Layer>,
    pub final_norm: Vec<f32>,
    pub embeddings: Matrix,
}

pub struct Layer {
    pub attention_norm: Vec<f32>,
    pub query_key_value: Matrix,
    pub attention_output: Matrix,
    pub mlp_norm: Vec<f32>,
    pub gate_up: Matrix,
    pub down: Matrix,
}

/// Which rows of the file become which panels.
struct Plan<'a> {
    tensors: &'a Tensors,
    panels: Vec<Panel>,
    blocks: usize,
}

struct Panel {
    tensor: Offset,
    first_row: usize,
    columns: usize,
}

impl Plan<'_> {
    /// One matrix with the rows of each of `parts` in turn.
    fn stack(&mut self, prefix: &str, parts: &[(&str, usize)], columns: usize) -> Result<Matrix> {
        let start = self.blocks;
        for &(name, rows) in parts {
            let tensor = self.tensors.find(&format!("{prefix}.{name}.weight"), &[rows, columns])?;
            self.panels.extend((0..rows).step_by(PANEL).map(|first_row| Panel {
                tensor,
                first_row,
                columns,
            }));
            self.blocks += rows / PANEL * columns / BLOCK;
        }
        Ok(start..self.blocks)
    }
}

impl Weights {
    pub fn load(config: &Config, tensors: &Tensors, kernels: Kernels, pool: &Pool) -> Result<Self> {
        let (hidden, inner, shared) =
            (config.hidden_size, config.intermediate_size, config.num_key_value_heads * HEAD);
        let gains = |name: &str| -> Result<Vec<f32>> {
            let tensor = tensors.find(&format!("{name}.weight"), &[hidden])?;
            Ok(widen_bf16(&tensors.read(tensor, 0, hidden)?))
        };
        let mut plan = Plan { tensors, panels: Vec::new(), blocks: 0 };
        let layer = |index| {
            let layer = format!("model.layers.{index}");
            let (attention, mlp) = (format!("{layer}.self_attn"), format!("{layer}.mlp"));
            let projections = [("q_proj", hidden), ("k_proj", shared), ("v_proj", shared)];
            Ok(Layer {
                attention_norm: gains(&format!("{layer}.input_layernorm"))?,
                query_key_value: plan.stack(&attention, &projections, hidden)?,
                attention_output: plan.stack(&attention, &[("o_proj", hidden)], hidden)?,
                mlp_norm: gains(&format!("{layer}.post_attention_layernorm"))?,
                gate_up: plan.stack(&mlp, &[("gate_proj", inner), ("up_proj", inner)], hidden)?,
                down: plan.stack(&mlp, &[("down_proj", hidden)], inner)?,
            })
        };
        let layers = (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?;
        let embeddings = plan.stack("model", &[("embed_tokens", config.vocab_size)], hidden)?;

        let mut blocks = allocate(plan.blocks);
        let mut free = blocks.as_mut_slice();
        let jobs = plan.panels.iter().map(|panel| {
            (panel, free.split_off_mut(..panel.columns / BLOCK).expect("the plan counted every panel"))
        });
        let failure = OnceLock::new();
        pool.for_each(jobs, |(panel, blocks)| {
            match tensors.read(panel.tensor, panel.first_row * panel.columns, PANEL * panel.columns) {
                Ok(bytes) => kernels.pack_panel(&widen_bf16(&bytes), blocks),
                Err(error) => drop(failure.set(error)),
            }
        });
        match failure.into_inner() {
            Some(error) => Err(error),
            None => Ok(Self { blocks, layers, final_norm: gains("model.norm")?, embeddings }),
        }
    }
}

fn allocate(count: usize) -> Vec<Block> {
    let mut blocks = Vec::<Block>::with_capacity(count);
    #[cfg(target_os = "linux")]
    {
        // Decoding waits on memory, and huge pages spare it most address translations. They are only a hint.
        const HUGE_PAGE: usize = 2 << 20;
        let start = blocks.as_mut_ptr().cast::<u8>();
        let skip = start.align_offset(HUGE_PAGE);
        let length = (count * size_of::<Block>()).saturating_sub(skip) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: the range is inside the allocation, and this advice changes no content.
        let _ = unsafe {
            rustix::mm::madvise(start.wrapping_add(skip).cast(), length, rustix::mm::Advice::LinuxHugepage)
        };
    }
    blocks.resize(count, Block::default());
    blocks
}
