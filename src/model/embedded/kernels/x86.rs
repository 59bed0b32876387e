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

pub(super) use {cast, unrolled};

/// How far ahead the weights are asked for, in blocks.
pub const PREFETCH: usize = 4;
