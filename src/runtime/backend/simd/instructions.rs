//! Which vector instructions this CPU has.

#![allow(unsafe_code)]

use std::sync::LazyLock;

/// A set that this CPU was seen to have.
#[derive(Clone, Copy, Debug)]
pub struct Instructions(Set);

#[derive(Clone, Copy, Debug)]
pub enum Set {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    Portable,
}

impl Instructions {
    /// The fastest first.
    pub fn available() -> Vec<Self> {
        let mut found = Vec::new();
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx2") && has!("fma") && has!("f16c") {
                found.extend(has!("avx512f").then_some(Self(Set::Avx512)));
                found.push(Self(Set::Avx2));
            }
        }
        found.extend([Self(Set::Portable)]);
        found
    }

    pub fn best() -> Self {
        static BEST: LazyLock<Instructions> = LazyLock::new(|| Instructions::available()[0]);
        *BEST
    }

    pub fn set(self) -> Set {
        self.0
    }

    pub fn name(self) -> String {
        format!("{:?}", self.0).to_lowercase()
    }
}

/// Lets the compiler use the widest vectors for `work`, which must be marked to be inlined. Rust
/// neither fuses nor reorders arithmetic, so the result is the same with every set.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx512f")]
    fn avx512<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn avx2<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    match Instructions::best().0 {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the CPU was seen to have this set.
        Set::Avx512 => unsafe { avx512(work) },
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the CPU was seen to have this set.
        Set::Avx2 => unsafe { avx2(work) },
        Set::Portable => work(),
    }
}
