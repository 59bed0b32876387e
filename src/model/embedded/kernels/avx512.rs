//! The two hot loops with AVX-512, where one vector holds a whole strip.

use std::arch::x86_64::*;

use super::Strip;
use super::matrix::{Block, Steps};
use super::x86::{PREFETCH, cast, entry_points, unrolled};

/// Proof that this processor has AVX-512 with its integer dot product.
#[derive(Clone, Copy)]
pub struct Avx512(());

impl Avx512 {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vnni")).then_some(Self(()))
    }
}

entry_points!(Avx512, "avx512bw,avx512vnni");

#[target_feature(enable = "avx512bw,avx512vnni")]
fn multiply_tile<const TOKENS: usize>(panel: &[Block], tile: &[[Steps; TOKENS]]) -> [Strip; TOKENS] {
    let mut sums = [_mm512_setzero_ps(); TOKENS];
    for (block, steps) in panel.iter().zip(tile) {
        let ahead = std::ptr::from_ref(block).wrapping_add(PREFETCH).cast::<i8>();
        // Two sums a token, so that no dot product waits for the one before.
        let mut dots = [[_mm512_setzero_si512(); 2]; TOKENS];
        unrolled!(pair in [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15] {
            if pair % 2 == 0 {
                _mm_prefetch::<_MM_HINT_T0>(ahead.wrapping_add(pair * size_of::<Block>() / 16));
            }
            let weights = _mm512_cvtepi8_epi16(cast!(block.pairs[pair], [[i8; 2]; 16] => __m256i));
            for token in 0..TOKENS {
                let inputs = _mm512_set1_epi32(cast!(steps[token].as_chunks().0[pair], [i16; 2] => i32));
                dots[token][pair % 2] = dot_product(dots[token][pair % 2], weights, inputs);
            }
        });
        let scales = _mm512_cvtepu16_epi32(cast!(block.bf16_scales, [u16; 16] => __m256i));
        let scales = _mm512_castsi512_ps(_mm512_slli_epi32::<16>(scales));
        for token in 0..TOKENS {
            let dot = _mm512_cvtepi32_ps(_mm512_add_epi32(dots[token][0], dots[token][1]));
            sums[token] = _mm512_add_ps(sums[token], _mm512_mul_ps(dot, scales));
        }
    }
    to_strips(sums)
}

/// Left to itself, the compiler splits this instruction into a multiplication and an addition.
#[inline]
#[target_feature(enable = "avx512bw,avx512vnni")]
fn dot_product(mut sum: __m512i, a: __m512i, b: __m512i) -> __m512i {
    // SAFETY: it touches only these registers.
    unsafe {
        std::arch::asm!(
            "vpdpwssd {}, {}, {}",
            inout(zmm_reg) sum,
            in(zmm_reg) a,
            in(zmm_reg) b,
            options(pure, nomem, nostack, preserves_flags)
        );
    }
    sum
}

#[inline]
#[target_feature(enable = "avx512bw,avx512vnni")]
fn weigh_rows<const QUERIES: usize, const ROWS: usize>(
    rows: &[[i16; 16]; ROWS],
    weights: [&[f32; ROWS]; QUERIES],
    strips: &mut [Strip; QUERIES],
) {
    let mut sums = to_vectors(*strips);
    for (at, row) in rows.iter().enumerate() {
        let row = _mm512_cvtepi32_ps(_mm512_cvtepi16_epi32(cast!(*row, [i16; 16] => __m256i)));
        for query in 0..QUERIES {
            sums[query] = _mm512_add_ps(sums[query], _mm512_mul_ps(row, _mm512_set1_ps(weights[query][at])));
        }
    }
    *strips = to_strips(sums);
}

#[inline(always)]
fn to_vectors<const N: usize>(strips: [Strip; N]) -> [__m512; N] {
    strips.map(|strip| cast!(strip, Strip => __m512))
}

#[inline(always)]
fn to_strips<const N: usize>(vectors: [__m512; N]) -> [Strip; N] {
    vectors.map(|vector| cast!(vector, __m512 => Strip))
}
