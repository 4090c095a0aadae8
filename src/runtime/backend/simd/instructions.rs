//! Which vector instructions this CPU has.

#![allow(unsafe_code)]

use std::sync::LazyLock;

use super::lanes::Lanes;
#[cfg(target_arch = "aarch64")]
use super::neon::Neon;
use super::portable::Portable;
#[cfg(target_arch = "x86_64")]
use super::{avx2::Avx2, avx512::Avx512};

/// Names a set to be used in place of the fastest. One that the CPU lacks is ignored.
const CHOICE: &str = "DRAFTLOCK_KERNEL";

/// A set that this CPU was seen to have.
#[derive(Clone, Copy, Debug)]
pub struct Instructions(Set);

#[derive(Clone, Copy, Debug)]
enum Set {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "aarch64")]
    Neon,
    Portable,
}

/// Work that is written once for every set.
pub trait Kernel {
    type Output;
    /// # Safety
    ///
    /// The CPU must have the instructions of `L`.
    unsafe fn run<L: Lanes>(self) -> Self::Output;
}

impl Instructions {
    /// The fastest first.
    pub fn available() -> Vec<Self> {
        let mut found = Vec::new();
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx2") && has!("fma") && has!("f16c") {
                found.extend((has!("avx512f") && has!("avx512bw")).then_some(Self(Set::Avx512)));
                found.push(Self(Set::Avx2));
            }
        }
        #[cfg(target_arch = "aarch64")]
        found.extend([Self(Set::Neon)]);
        found.extend([Self(Set::Portable)]);
        found
    }

    pub fn best() -> Self {
        static BEST: LazyLock<Instructions> = LazyLock::new(|| {
            let available = Instructions::available();
            let choice = std::env::var(CHOICE).unwrap_or_default();
            let chosen = available.iter().find(|set| set.name() == choice);
            *chosen.unwrap_or(&available[0])
        });
        *BEST
    }

    pub fn name(self) -> String {
        format!("{:?}", self.0).to_lowercase()
    }

    #[inline(always)]
    pub fn run<K: Kernel>(self, kernel: K) -> K::Output {
        // SAFETY: the CPU was seen to have this set.
        unsafe {
            match self.0 {
                #[cfg(target_arch = "x86_64")]
                Set::Avx512 => kernel.run::<Avx512>(),
                #[cfg(target_arch = "x86_64")]
                Set::Avx2 => kernel.run::<Avx2>(),
                #[cfg(target_arch = "aarch64")]
                Set::Neon => kernel.run::<Neon>(),
                Set::Portable => kernel.run::<Portable>(),
            }
        }
    }
}

/// Lets the compiler use the widest vectors for `work`, which must be marked to be inlined. Rust
/// neither fuses nor reorders arithmetic, so the result is the same with every set.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    struct Plain<F>(F);
    impl<T, F: FnOnce() -> T> Kernel for Plain<F> {
        type Output = T;
        #[inline(always)]
        unsafe fn run<L: Lanes>(self) -> T {
            // SAFETY: the caller's promise is passed on.
            unsafe { L::enter(self.0) }
        }
    }
    Instructions::best().run(Plain(work))
}
