//! Watches the size of the activations that pass a layer.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

/// The largest magnitude that has gone into a layer or come out of it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "u32", into = "u32")]
pub struct Gauge(Arc<AtomicU32>);

impl Gauge {
    pub(super) fn note(&self, peak: f32) {
        self.0.fetch_max(peak.to_bits(), Relaxed);
    }

    pub fn peak(&self) -> f32 {
        f32::from_bits(self.0.load(Relaxed))
    }
}

impl From<u32> for Gauge {
    fn from(bits: u32) -> Self {
        Self(Arc::new(bits.into()))
    }
}

impl From<Gauge> for u32 {
    fn from(gauge: Gauge) -> Self {
        gauge.peak().to_bits()
    }
}
