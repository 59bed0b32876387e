//! The two hot loops with AVX2. `portable` says the same in plain Rust.
//!
//! They hold no closures: one made here would not be inlined into the standard library's adapters.

use std::arch::asm;
use std::arch::x86_64::*;

use super::Strip;
use super::matrix::{Block, Steps};
use super::x86::{PREFETCH, cast, entry_points, unrolled};

/// Proof that this processor has AVX2.
#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        is_x86_feature_detected!("avx2").then_some(Self(()))
    }
}

entry_points!(Avx2, "avx2");

#[target_feature(enable = "avx2")]
fn multiply_tile<const TOKENS: usize>(panel: &[Block], tile: &[[Steps; TOKENS]]) -> [Strip; TOKENS] {
    let mut sums = [[_mm256_setzero_ps(); 2]; TOKENS];
    // The sums do not fit in registers. This gives them an aligned place, which a spill would not have.
    std::hint::black_box(&mut sums);
    for (block, steps) in panel.iter().zip(tile) {
        let ahead = std::ptr::from_ref(block).wrapping_add(PREFETCH).cast::<i8>();
        let mut dots = [[_mm256_setzero_si256(); 2]; TOKENS];
        unrolled!(pair in [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15] {
            if pair % 2 == 0 {
                _mm_prefetch::<_MM_HINT_T0>(ahead.wrapping_add(pair * size_of::<Block>() / 16));
            }
            let [low, high] = cast!(block.pairs[pair], [[i8; 2]; 16] => [__m128i; 2]);
            let (low, high) = (_mm256_cvtepi8_epi16(low), _mm256_cvtepi8_epi16(high));
            for token in 0..TOKENS {
                let inputs = _mm256_set1_epi32(cast!(steps[token].as_chunks().0[pair], [i16; 2] => i32));
                let terms = [_mm256_madd_epi16(low, inputs), _mm256_madd_epi16(high, inputs)];
                dots[token][1] = add_in_order(dots[token][1], terms[1]);
                dots[token][0] = add_in_order(dots[token][0], terms[0]);
            }
        });
        for (half, scales) in cast!(block.bf16_scales, [u16; 16] => [__m128i; 2]).into_iter().enumerate() {
            let scales = _mm256_castsi256_ps(_mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(scales)));
            for token in 0..TOKENS {
                let scaled = _mm256_mul_ps(_mm256_cvtepi32_ps(dots[token][half]), scales);
                sums[token][half] = _mm256_add_ps(sums[token][half], scaled);
            }
        }
    }
    to_strips(sums)
}

/// An addition that the compiler cannot regroup with its neighbours, which would spill their terms to memory.
#[inline]
#[target_feature(enable = "avx2")]
fn add_in_order(sum: __m256i, term: __m256i) -> __m256i {
    let mut sum = _mm256_add_epi32(sum, term);
    // SAFETY: the assembly is only a comment.
    unsafe { asm!("/* {} */", inout(ymm_reg) sum, options(nomem, nostack, preserves_flags)) };
    sum
}

#[inline]
#[target_feature(enable = "avx2")]
fn weigh_rows<const QUERIES: usize, const ROWS: usize>(
    rows: &[[i16; 16]; ROWS],
    weights: [&[f32; ROWS]; QUERIES],
    strips: &mut [Strip; QUERIES],
) {
    let mut sums = to_vectors(*strips);
    for (at, row) in rows.iter().enumerate() {
        let [low, high] = cast!(*row, [i16; 16] => [__m128i; 2]);
        let low = _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(low));
        let high = _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(high));
        for query in 0..QUERIES {
            let weight = _mm256_set1_ps(weights[query][at]);
            sums[query][0] = _mm256_add_ps(sums[query][0], _mm256_mul_ps(low, weight));
            sums[query][1] = _mm256_add_ps(sums[query][1], _mm256_mul_ps(high, weight));
        }
    }
    *strips = to_strips(sums);
}

#[inline(always)]
fn to_vectors<const N: usize>(strips: [Strip; N]) -> [[__m256; 2]; N] {
    strips.map(|strip| cast!(strip, Strip => [__m256; 2]))
}

#[inline(always)]
fn to_strips<const N: usize>(vectors: [[__m256; 2]; N]) -> [Strip; N] {
    vectors.map(|vectors| cast!(vectors, [__m256; 2] => Strip))
}
