//! Watches the size of the activations that pass a layer.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

/// The largest magnitude that has gone into a layer or come out of it.
#[derive(Clone, Default)]
pub struct Gauge(Arc<AtomicU32>);

impl Gauge {
    pub(super) fn note(&self, peak: f32) {
        self.0.fetch_max(peak.to_bits(), Relaxed);
    }

    pub fn peak(&self) -> f32 {
        f32::from_bits(self.0.load(Relaxed))
    }
}
