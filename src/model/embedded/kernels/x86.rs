//! What the kernels for x86 share.

/// Reads an array of numbers as vectors of the same size, or the reverse.
macro_rules! cast {
    ($value:expr, $from:ty => $to:ty) => {
        // SAFETY: every use is between plain numbers, for which any bits are valid. The compiler checks the sizes.
        unsafe { std::mem::transmute::<$from, $to>($value) }
    };
}

/// A loop written out, where the compiler would not. That is worth a tenth of the prefill time.
macro_rules! unrolled {
    ($index:ident in [$($value:literal)*] $body:block) => {
        $({
            let $index = $value;
            $body
        })*
    };
}

/// Safe calls to a file's kernels, on a type that exists only where the processor has their features.
macro_rules! entry_points {
    ($proof:ty, $features:literal) => {
        impl $proof {
            #[inline(always)]
            pub fn vectorised<T>(self, work: impl FnOnce() -> T) -> T {
                // SAFETY: `self` proves the features.
                unsafe { vectorised(work) }
            }

            #[inline(always)]
            pub fn multiply_tile<const TOKENS: usize>(
                self,
                panel: &[Block],
                tile: &[[Steps; TOKENS]],
            ) -> [Strip; TOKENS] {
                // SAFETY: `self` proves the features.
                unsafe { multiply_tile(panel, tile) }
            }

            #[inline(always)]
            pub fn weigh_rows<const QUERIES: usize, const ROWS: usize>(
                self,
                rows: &[[i16; 16]; ROWS],
                weights: [&[f32; ROWS]; QUERIES],
                sums: &mut [Strip; QUERIES],
            ) {
                // SAFETY: `self` proves the features.
                unsafe { weigh_rows(rows, weights, sums) }
            }
        }

        #[target_feature(enable = $features)]
        fn vectorised<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
    };
}

pub(super) use {cast, entry_points, unrolled};

/// How far ahead the weights are asked for, in blocks.
pub const PREFETCH: usize = 4;
