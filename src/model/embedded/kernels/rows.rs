//! Work on one row of floats, written so that the compiler vectorises it.

use super::Kernels;

const LANES: usize = 8;
/// Adding 1.5 * 2^23 pushes the fraction out of a float, which leaves the nearest integer in its low bits.
const ROUNDER: f32 = 12_582_912.0;

impl Kernels {
    pub fn rms_norm(self, x: &[f32], gains: &[f32], epsilon: f32, out: &mut [f32]) {
        self.vectorised(
            #[inline(always)]
            || {
                let factor = 1.0 / (sum_of(x, |x| x * x) / x.len() as f32 + epsilon).sqrt();
                for ((out, x), gain) in out.iter_mut().zip(x).zip(gains) {
                    *out = x * factor * gain;
                }
            },
        )
    }

    pub fn swiglu(self, gate_then_up: &[f32], out: &mut [f32]) {
        let (gate, up) = gate_then_up.split_at(out.len());
        self.vectorised(
            #[inline(always)]
            || {
                for ((out, gate), up) in out.iter_mut().zip(gate).zip(up) {
                    *out = gate / (1.0 + exponential(-gate)) * up;
                }
            },
        )
    }

    /// Writes `x` as whole steps, and returns the size of a step.
    pub(super) fn quantise(self, x: &[f32], steps: &mut [i16]) -> f32 {
        self.vectorised(
            #[inline(always)]
            || {
                let scale = magnitude(x) / f32::from(i16::MAX);
                for (step, x) in steps.iter_mut().zip(x) {
                    *step = nearest(x * (1.0 / scale)) as i16;
                }
                scale
            },
        )
    }
}

pub fn widen_bf16(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|bytes| from_bf16(u16::from_le_bytes(*bytes))).collect()
}

#[inline(always)]
pub fn from_bf16(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

#[inline(always)]
pub fn nearest(x: f32) -> i32 {
    (x + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i32
}

/// The largest absolute value, but never zero, so that it can divide.
#[inline(always)]
pub fn magnitude(x: &[f32]) -> f32 {
    // Positive floats sort as their bits do.
    f32::from_bits(x.iter().fold(1e-20f32.to_bits(), |most, x| most.max(x.abs().to_bits())))
}

#[inline(always)]
pub fn largest(x: &[f32]) -> f32 {
    by_lane(x, f32::NEG_INFINITY, larger).into_iter().fold(f32::NEG_INFINITY, larger)
}

#[inline(always)]
pub fn sum_of(x: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let [a, b, c, d, e, f, g, h] = by_lane(x, 0.0, |sum, x| sum + term(x));
    ((a + b) + (c + d)) + ((e + f) + (g + h))
}

/// e^x = 2^n * e^r, with a Taylor series for the small remainder r.
#[inline(always)]
pub fn exponential(x: f32) -> f32 {
    let x = x.clamp(-60.0, 60.0);
    let n = nearest(x * std::f32::consts::LOG2_E);
    let r = x - n as f32 * std::f32::consts::LN_2;
    let series = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0)))));
    series * f32::from_bits((n.wrapping_add(127) << 23) as u32)
}

/// One instruction, unlike `f32::max`, which looks out for NaN.
#[inline(always)]
fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// Folds every eighth value together, since the compiler may not reorder a fold of floats by itself.
#[inline(always)]
fn by_lane(x: &[f32], start: f32, fold: impl Fn(f32, f32) -> f32) -> [f32; LANES] {
    assert!(x.len().is_multiple_of(LANES));
    let mut lanes = [start; LANES];
    for chunk in x.as_chunks::<LANES>().0 {
        for (lane, x) in lanes.iter_mut().zip(chunk) {
            *lane = fold(*lane, *x);
        }
    }
    // Hiding the result keeps the loop at full width, whatever the caller does with the lanes.
    std::hint::black_box(lanes)
}
