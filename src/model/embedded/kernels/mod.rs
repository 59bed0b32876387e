//! The model's arithmetic: 8-bit weights times 16-bit activations, and attention over 16-bit pages.
//!
//! Every instruction set gives the same bits. So sums keep one order, and no multiply is fused with an add.

mod attention;
#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod matrix;
mod portable;
mod rows;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use attention::{HEAD, HeadPage, PAGE};
pub use matrix::{Activations, BLOCK, Block, PANEL, unpack_row};
pub use rows::widen_bf16;

/// Sixteen floats that are worked on side by side.
type Strip = [f32; 16];

#[derive(Clone, Copy)]
pub enum Kernels {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(avx512::Avx512),
}

impl Kernels {
    /// The sets that this processor runs, the fastest first.
    fn available() -> impl Iterator<Item = Self> {
        let sets = [
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::detect().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Self::Avx2),
            Some(Self::Portable),
        ];
        sets.into_iter().flatten()
    }

    pub fn detect() -> Self {
        Self::available().next().unwrap_or(Self::Portable)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
        }
    }

    /// Lets the compiler vectorise `work` with this set. That reaches only the code which is inlined here.
    #[inline(always)]
    fn vectorised<T>(self, work: impl FnOnce() -> T) -> T {
        match self {
            Self::Portable => work(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(avx2) => avx2.vectorised(work),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(avx512) => avx512.vectorised(work),
        }
    }

    /// A panel's rows times each token's steps.
    #[inline(always)]
    fn multiply_tile<const TOKENS: usize>(
        self,
        panel: &[Block],
        tile: &[[matrix::Steps; TOKENS]],
    ) -> [Strip; TOKENS] {
        match self {
            Self::Portable => {
                std::array::from_fn(|token| portable::multiply(panel, tile.iter().map(|steps| &steps[token])))
            }
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(avx2) => avx2.multiply_tile(panel, tile),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(avx512) => avx512.multiply_tile(panel, tile),
        }
    }

    /// Adds each of `rows`, times its weight, to the sums of every query.
    #[inline(always)]
    fn weigh_rows<const QUERIES: usize, const ROWS: usize>(
        self,
        rows: &[[i16; 16]; ROWS],
        weights: [&[f32; ROWS]; QUERIES],
        sums: &mut [Strip; QUERIES],
    ) {
        match self {
            Self::Portable => {
                sums.iter_mut().zip(weights).for_each(|(sums, weights)| portable::weigh(rows, weights, sums))
            }
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(avx2) => avx2.weigh_rows(rows, weights, sums),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(avx512) => avx512.weigh_rows(rows, weights, sums),
        }
    }
}
