//! Help for the hottest loops of a recording. Nothing but speed depends on it.

/// Has the processor fetch `items[index]` into its cache, without waiting for it. The index may be
/// past the end.
#[inline(always)]
pub fn prefetch<T>(items: &[T], index: usize) {
    let address = items.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, and it faults at no address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Runs `work` with the widest vector instructions that the processor has, and those for bits that
/// came with them. The compiler builds it once for each kind of processor. Only what is inlined
/// gains, so `work` and what it calls are marked `#[inline(always)]`.
#[inline(always)]
pub fn with_wide_vectors<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        #[target_feature(enable = "avx512bw,avx512vl,bmi1,bmi2,popcnt")]
        fn with_avx512<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        match *x86::WIDEST {
            x86::Vectors::Sse2 => {}
            // SAFETY: the processor has each of the function's features.
            x86::Vectors::Avx2 => return unsafe { with_avx2(work) },
            // SAFETY: the same.
            x86::Vectors::Avx512 => return unsafe { with_avx512(work) },
        }
    }
    work()
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::is_x86_feature_detected as has;
    use std::sync::LazyLock;

    pub enum Vectors {
        Sse2,
        Avx2,
        Avx512,
    }

    pub static WIDEST: LazyLock<Vectors> = LazyLock::new(|| {
        if !(has!("avx2") && has!("bmi1") && has!("bmi2") && has!("popcnt")) {
            Vectors::Sse2
        } else if has!("avx512bw") && has!("avx512vl") {
            Vectors::Avx512
        } else {
            Vectors::Avx2
        }
    });
}
