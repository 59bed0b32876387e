//! The Llama forward pass. A token's logits are the same bits whatever was cached or batched with it.

use super::cache::Sequence;
use super::checkpoint::{Config, Tensors};
use super::kernels::{self, Activations, HEAD, Kernels, PAGE};
use super::pool::Pool;
use super::weights::{Matrix, Weights};
use crate::error::Result;

pub struct Llama {
    pub config: Config,
    weights: Weights,
    kernels: Kernels,
    pool: Pool,
}

/// Tokens to append to a sequence, of which the last `outputs` need logits.
pub struct Feed<'a> {
    pub sequence: &'a mut Sequence,
    pub tokens: &'a [u32],
    pub outputs: usize,
}

/// One token of a batch.
struct Row {
    feed: usize,
    position: usize,
    needs_logits: bool,
    /// The sine and cosine that turn each pair of a head's values at this position.
    rotation: [(f32, f32); HEAD / 2],
}

impl Llama {
    pub fn load(config: Config, tensors: &Tensors, kernels: Kernels, threads: usize) -> Result<Self> {
        let pool = Pool::new(threads);
        Ok(Self { weights: Weights::load(&config, tensors, kernels, &pool)?, config, kernels, pool })
    }

    /// Reads every feed in one pass over the weights, and returns the logits asked for, row after row.
    pub fn forward(&self, feeds: &mut [Feed]) -> Vec<f32> {
        let Self { config, weights, kernels, pool } = self;
        let (hidden, inner) = (config.hidden_size, config.intermediate_size);
        let mut rows = self.append(feeds);
        let mut stream = vec![0.0; rows.len() * hidden];
        for (&token, row) in feeds.iter().flat_map(|feed| feed.tokens).zip(stream.chunks_mut(hidden)) {
            kernels::unpack_row(&weights.blocks[weights.embeddings.clone()], token as usize, row);
        }

        let mut projected = vec![0.0; rows.len() * (hidden + 2 * config.num_key_value_heads * HEAD)];
        let mut gate_up = vec![0.0; rows.len() * 2 * inner];
        for (index, layer) in weights.layers.iter().enumerate() {
            projected.fill(0.0);
            self.add_product(
                &layer.query_key_value,
                &self.normed(&stream, &layer.attention_norm),
                &mut projected,
            );
            self.store(index, &rows, feeds, &mut projected);
            if index + 1 == weights.layers.len() {
                // The cache has all that it needs. What remains serves only the logits.
                (stream, projected) = (needing_logits(&stream, &rows), needing_logits(&projected, &rows));
                rows.retain(|row| row.needs_logits);
                gate_up.truncate(rows.len() * 2 * inner);
                if rows.is_empty() {
                    return Vec::new();
                }
            }
            self.add_product(
                &layer.attention_output,
                &self.attend(index, &rows, feeds, &projected),
                &mut stream,
            );

            gate_up.fill(0.0);
            self.add_product(&layer.gate_up, &self.normed(&stream, &layer.mlp_norm), &mut gate_up);
            let gated =
                kernels.activations(pool, gate_up.chunks(2 * inner), inner, |x, out| kernels.swiglu(x, out));
            self.add_product(&layer.down, &gated, &mut stream);
        }

        let mut logits = vec![0.0; rows.len() * config.vocab_size];
        self.add_product(&weights.embeddings, &self.normed(&stream, &weights.final_norm), &mut logits);
        logits
    }

    fn append(&self, feeds: &mut [Feed]) -> Vec<Row> {
        let config = &self.config;
        let mut rows = Vec::new();
        for (index, feed) in feeds.iter_mut().enumerate() {
            let start = feed.sequence.len();
            feed.sequence.extend(feed.tokens, config.num_hidden_layers * config.num_key_value_heads);
            rows.extend((start..feed.sequence.len()).map(|position| Row {
                feed: index,
                position,
                needs_logits: position + feed.outputs >= feed.sequence.len(),
                rotation: std::array::from_fn(|pair| {
                    let angle = position as f64 / config.rope_theta.powf(2.0 * pair as f64 / HEAD as f64);
                    (angle.sin() as f32, angle.cos() as f32)
                }),
            }));
        }
        rows
    }

    fn normed(&self, stream: &[f32], gains: &[f32]) -> Activations {
        let norm = |x, out: &mut [f32]| self.kernels.rms_norm(x, gains, self.config.rms_norm_eps, out);
        self.kernels.activations(&self.pool, stream.chunks(gains.len()), gains.len(), norm)
    }

    fn add_product(&self, matrix: &Matrix, x: &Activations, out: &mut [f32]) {
        self.kernels.multiply(&self.pool, &self.weights.blocks[matrix.clone()], x, out);
    }

    /// Turns each row's queries and keys to its position, and stores its keys and values.
    fn store(&self, layer: usize, rows: &[Row], feeds: &mut [Feed], projected: &mut [f32]) {
        let (hidden, heads) = (self.config.hidden_size, self.config.num_key_value_heads);
        let width = projected.len() / rows.len();
        for (row, projected) in rows.iter().zip(projected.chunks_mut(width)) {
            let (turned, values) = projected.split_at_mut(hidden + heads * HEAD);
            turned.chunks_mut(HEAD).for_each(|head| rotate(head, &row.rotation));
            let pages = &mut feeds[row.feed].sequence.page_mut(row.position)[layer * heads..];
            for ((page, key), value) in
                pages.iter_mut().zip(turned[hidden..].chunks(HEAD)).zip(values.chunks(HEAD))
            {
                self.kernels.store(page, row.position % PAGE, key, value);
            }
        }
    }

    /// Attends from each row over its sequence up to itself.
    fn attend(&self, layer: usize, rows: &[Row], feeds: &[Feed], projected: &[f32]) -> Activations {
        let (hidden, heads) = (self.config.hidden_size, self.config.num_key_value_heads);
        let width = projected.len() / rows.len();
        let pages: Vec<_> = feeds.iter().map(|feed| feed.sequence.pages()).collect();
        let group = hidden / heads;
        let mut attended = vec![0.0; rows.len() * hidden];
        self.pool.for_each(attended.chunks_mut(group).enumerate(), |(job, out)| {
            let (index, head) = (job / heads, job % heads);
            let (row, queries) = (&rows[index], &projected[index * width + head * group..][..group]);
            self.kernels.attend(&pages[row.feed], layer * heads + head, row.position + 1, queries, out);
        });
        self.kernels.activations(&self.pool, attended.chunks(hidden), hidden, |x, out| out.copy_from_slice(x))
    }
}

/// The rows of `values` whose tokens need logits.
fn needing_logits(values: &[f32], rows: &[Row]) -> Vec<f32> {
    let wanted = values.chunks(values.len() / rows.len()).zip(rows).filter(|(_, row)| row.needs_logits);
    wanted.flat_map(|(values, _)| values).copied().collect()
}

fn rotate(head: &mut [f32], rotation: &[(f32, f32); HEAD / 2]) {
    let (first, second) = head.split_at_mut(HEAD / 2);
    for ((a, b), (sin, cos)) in first.iter_mut().zip(second).zip(rotation) {
        (*a, *b) = (*a * cos - *b * sin, *a * sin + *b * cos);
    }
}
