//! Attention over pages of quantised keys and values.

use std::array::from_fn;

use super::Kernels;
use super::rows::{exponential, largest, sum_of};

/// The width of an attention head.
pub const HEAD: usize = 64;
/// Positions in a page of the cache.
pub const PAGE: usize = 16;
/// The most queries that share one reading of the keys and values.
const TILE: usize = 3;
const STRIPS: usize = HEAD / 16;

/// One head's keys and values at `PAGE` positions.
#[derive(Clone)]
#[repr(C, align(64))]
pub struct HeadPage {
    keys: [[i16; PAGE]; HEAD],
    values: [[[i16; 16]; PAGE]; STRIPS],
    key_scales: [f32; PAGE],
    value_scales: [f32; PAGE],
}

impl HeadPage {
    pub const EMPTY: Self = Self {
        keys: [[0; PAGE]; HEAD],
        values: [[[0; 16]; PAGE]; STRIPS],
        key_scales: [0.0; PAGE],
        value_scales: [0.0; PAGE],
    };
}

impl Kernels {
    pub fn store(self, page: &mut HeadPage, slot: usize, key: &[f32], value: &[f32]) {
        let mut steps = [0; HEAD];
        page.key_scales[slot] = self.quantise(key, &mut steps);
        for (row, step) in page.keys.iter_mut().zip(steps) {
            row[slot] = step;
        }
        page.value_scales[slot] = self.quantise(value, &mut steps);
        for (strip, steps) in page.values.iter_mut().zip(steps.as_chunks().0) {
            strip[slot] = *steps;
        }
    }

    /// Attends with each of `queries` over the first `length` positions of one head.
    pub fn attend(self, pages: &[&[HeadPage]], head: usize, length: usize, queries: &[f32], out: &mut [f32]) {
        let pages: Vec<&HeadPage> = pages[..length.div_ceil(PAGE)].iter().map(|page| &page[head]).collect();
        let (tiles, rest) = queries.as_chunks::<HEAD>().0.as_chunks::<TILE>();
        let (tiles_out, rest_out) = out.as_chunks_mut::<HEAD>().0.as_chunks_mut::<TILE>();
        self.vectorised(
            #[inline(always)]
            || {
                for (queries, out) in tiles.iter().zip(tiles_out) {
                    *out = self.attend_tile(&pages, length, queries.each_ref());
                }
                for (query, out) in rest.iter().zip(rest_out) {
                    [*out] = self.attend_tile(&pages, length, [query]);
                }
            },
        )
    }

    #[inline(always)]
    fn attend_tile<const QUERIES: usize>(
        self,
        pages: &[&HeadPage],
        length: usize,
        queries: [&[f32; HEAD]; QUERIES],
    ) -> [[f32; HEAD]; QUERIES] {
        let mut scores: [_; QUERIES] = from_fn(|_| Vec::<[f32; PAGE]>::with_capacity(pages.len()));
        for page in pages {
            let mut sums = [[0.0; PAGE]; QUERIES];
            self.weigh_rows(&page.keys, queries, &mut sums);
            for (scores, sums) in scores.iter_mut().zip(sums) {
                scores.push(from_fn(|slot| sums[slot] * page.key_scales[slot] / (HEAD as f32).sqrt()));
            }
        }
        let mut totals = [0.0; QUERIES];
        for (scores, total) in scores.iter_mut().zip(&mut totals) {
            *total = to_weights(scores, pages, length);
        }
        let mut sums = [[[0.0; 16]; QUERIES]; STRIPS];
        for (at, page) in pages.iter().enumerate() {
            let weights = from_fn(|query| &scores[query][at]);
            for (values, sums) in page.values.iter().zip(&mut sums) {
                self.weigh_rows(values, weights, sums);
            }
        }
        let mut out = [[0.0; HEAD]; QUERIES];
        for (query, out) in out.iter_mut().enumerate() {
            for (out, sums) in out.as_chunks_mut().0.iter_mut().zip(&sums) {
                *out = sums[query].map(|sum| sum / totals[query]);
            }
        }
        out
    }
}

/// Turns scores into the weights of the values' steps, and returns the softmax's divisor.
#[inline(always)]
fn to_weights(scores: &mut [[f32; PAGE]], pages: &[&HeadPage], length: usize) -> f32 {
    let flat = scores.as_flattened_mut();
    flat[length..].fill(f32::NEG_INFINITY);
    let most = largest(flat);
    for score in flat.iter_mut() {
        *score = exponential(*score - most);
    }
    flat[length..].fill(0.0);
    let total = sum_of(flat, |weight| weight);
    for (weights, page) in scores.iter_mut().zip(pages) {
        *weights = from_fn(|slot| weights[slot] * page.value_scales[slot]);
    }
    total
}
