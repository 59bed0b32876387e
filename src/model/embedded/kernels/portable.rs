//! The two hot loops in plain Rust, for any processor.

use super::Strip;
use super::matrix::{Block, PANEL, Steps};
use super::rows::from_bf16;

pub fn multiply<'a>(panel: &[Block], steps: impl Iterator<Item = &'a Steps>) -> Strip {
    let mut sums = [0.0; PANEL];
    for (block, steps) in panel.iter().zip(steps) {
        // Even and odd columns are summed apart, which keeps the loop in the order of memory.
        let mut dots = [[0; 2]; PANEL];
        for (rows, inputs) in block.pairs.iter().zip(steps.as_chunks::<2>().0) {
            for (dot, pair) in dots.iter_mut().zip(rows) {
                dot[0] += i32::from(pair[0]) * i32::from(inputs[0]);
                dot[1] += i32::from(pair[1]) * i32::from(inputs[1]);
            }
        }
        for ((sum, [even, odd]), scale) in sums.iter_mut().zip(dots).zip(block.bf16_scales) {
            *sum += (even + odd) as f32 * from_bf16(scale);
        }
    }
    sums
}

pub fn weigh(rows: &[[i16; 16]], weights: &[f32], sums: &mut Strip) {
    for (row, weight) in rows.iter().zip(weights) {
        for (sum, step) in sums.iter_mut().zip(row) {
            *sum += f32::from(*step) * weight;
        }
    }
}
