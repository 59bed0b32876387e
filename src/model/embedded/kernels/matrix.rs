//! Quantised matrices, and their products with a batch of tokens.

use super::rows::{from_bf16, magnitude, nearest};
use super::{Kernels, Strip};
use crate::model::embedded::pool::Pool;

/// Rows of a matrix that are stored together.
pub const PANEL: usize = 16;
/// Columns that share a scale.
pub const BLOCK: usize = 32;
/// Small enough for threads to finish together, large enough for reads to stream.
const BLOCKS_PER_JOB: usize = 160;
/// The most tokens whose sums fit in registers.
const TILE: usize = 5;

/// `PANEL` rows by `BLOCK` columns. Neighbouring columns are paired for the multiply-and-add instruction.
#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
pub struct Block {
    pub(super) bf16_scales: [u16; PANEL],
    pub(super) pairs: [[[i8; 2]; PANEL]; BLOCK / 2],
}

/// The part of a token's row that meets one block.
pub type Steps = [i16; BLOCK];

/// One row per token, each with its own scale.
pub struct Activations {
    /// In the order of reading: by tile of tokens, then block, then token.
    steps: Vec<Steps>,
    scales: Vec<f32>,
}

/// An output that threads write at the same time, each to its own strips.
struct SharedOutput(*mut Strip);

// SAFETY: `Kernels::multiply` gives each strip to one job.
unsafe impl Sync for SharedOutput {}

impl SharedOutput {
    fn strip(&self, index: usize) -> *mut Strip {
        self.0.wrapping_add(index)
    }
}

impl Kernels {
    /// Quantises `PANEL` rows of weights.
    pub fn pack_panel(self, rows: &[f32], panel: &mut [Block]) {
        assert_eq!(rows.len(), panel.len() * PANEL * BLOCK);
        self.vectorised(
            #[inline(always)]
            || {
                for (row, weights) in rows.chunks(panel.len() * BLOCK).enumerate() {
                    for (block, weights) in panel.iter_mut().zip(weights.as_chunks().0) {
                        block.pack_row(row, weights);
                    }
                }
            },
        )
    }

    /// Quantises `make(input, row)` for each of `inputs`, where `row` is `width` long.
    pub fn activations<T: Send>(
        self,
        pool: &Pool,
        mut inputs: impl ExactSizeIterator<Item = T> + Send,
        width: usize,
        make: impl Fn(T, &mut [f32]) + Sync,
    ) -> Activations {
        let blocks = width / BLOCK;
        let (mut steps, mut scales) = (vec![[0; BLOCK]; inputs.len() * blocks], vec![0.0; inputs.len()]);
        let tiles = steps.chunks_mut(TILE * blocks).zip(scales.chunks_mut(TILE));
        let jobs = tiles.map(|tile| (Vec::from_iter(inputs.by_ref().take(TILE)), tile));
        pool.for_each(jobs, |(inputs, (tile, scales))| {
            let (mut row, mut steps) = (vec![0.0; width], vec![[0; BLOCK]; blocks]);
            for (token, input) in inputs.into_iter().enumerate() {
                make(input, &mut row);
                scales[token] = self.quantise(&row, steps.as_flattened_mut());
                tile.chunks_mut(scales.len()).zip(&steps).for_each(|(to, steps)| to[token] = *steps);
            }
        });
        Activations { steps, scales }
    }

    /// Adds `matrix` times each row of `x` to that row of `out`.
    pub fn multiply(self, pool: &Pool, matrix: &[Block], x: &Activations, out: &mut [f32]) {
        let blocks = x.steps.len() / x.scales.len();
        let panels = matrix.len() / blocks;
        assert_eq!(out.len(), x.scales.len() * panels * PANEL);
        let panels_per_job = BLOCKS_PER_JOB.div_ceil(blocks);
        let out = SharedOutput(out.as_chunks_mut().0.as_mut_ptr());
        pool.for_each(matrix.chunks(panels_per_job * blocks).enumerate(), |(job, matrix)| {
            for (panel, index) in matrix.chunks_exact(blocks).zip(job * panels_per_job..) {
                self.multiply_panel(panel, &x.steps, |token, sums| {
                    // SAFETY: `out` has a strip for each token and panel, and only this job has this panel.
                    let (scale, out) = (x.scales[token], unsafe { &mut *out.strip(token * panels + index) });
                    out.iter_mut().zip(sums).for_each(|(out, sum)| *out += sum * scale);
                });
            }
        });
    }

    /// Calls `found` with each token's index and its sums.
    fn multiply_panel(self, panel: &[Block], steps: &[Steps], found: impl Fn(usize, &Strip)) {
        for (steps, first) in steps.chunks(TILE * panel.len()).zip((0..).step_by(TILE)) {
            let hand_over = |sums: &[Strip]| sums.iter().zip(first..).for_each(|(sums, at)| found(at, sums));
            match steps.len() / panel.len() {
                1 => hand_over(&self.multiply_tile::<1>(panel, steps.as_chunks().0)),
                2 => hand_over(&self.multiply_tile::<2>(panel, steps.as_chunks().0)),
                3 => hand_over(&self.multiply_tile::<3>(panel, steps.as_chunks().0)),
                4 => hand_over(&self.multiply_tile::<4>(panel, steps.as_chunks().0)),
                _ => hand_over(&self.multiply_tile::<TILE>(panel, steps.as_chunks().0)),
            }
        }
    }
}

impl Block {
    #[inline(always)]
    fn pack_row(&mut self, row: usize, weights: &[f32; BLOCK]) {
        // Rounded up to bf16, so that no weight exceeds 127 steps.
        self.bf16_scales[row] = (magnitude(weights) / 127.0).to_bits().div_ceil(1 << 16) as u16;
        let inverse = 1.0 / from_bf16(self.bf16_scales[row]);
        let steps = weights.map(|weight| nearest(weight * inverse) as i8);
        for (pairs, pair) in self.pairs.iter_mut().zip(steps.as_chunks().0) {
            pairs[row] = *pair;
        }
    }
}

/// Reads one row of a matrix back as floats.
pub fn unpack_row(matrix: &[Block], row: usize, out: &mut [f32]) {
    let panel = &matrix[row / PANEL * (out.len() / BLOCK)..];
    for (block, out) in panel.iter().zip(out.chunks_mut(BLOCK)) {
        let scale = from_bf16(block.bf16_scales[row % PANEL]);
        for (out, step) in out.iter_mut().zip(block.pairs.iter().flat_map(|pairs| pairs[row % PANEL])) {
            *out = f32::from(step) * scale;
        }
    }
}
