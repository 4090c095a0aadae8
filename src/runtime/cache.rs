//! The keys and values of one sequence, and the rows that a pass adds to it.

use super::kernels::compact::compact;

#[derive(Clone, Debug, Default)]
pub struct LayerCache {
    pub keys: Vec<f32>,
    pub values: Vec<f32>,
}

#[derive(Clone, Debug)]
pub struct KvCache {
    pub layers: Vec<LayerCache>,
    /// Values in one row.
    width: usize,
}

/// One sequence's share of a forward pass.
pub struct Segment<'a> {
    pub cache: &'a mut KvCache,
    /// One for each new row.
    pub positions: Vec<usize>,
    /// For each new row, which of the cached and the new rows it sees. Causal when absent.
    pub mask: Option<&'a [bool]>,
}

impl KvCache {
    pub fn new(layers: usize, width: usize) -> Self {
        Self {
            layers: vec![LayerCache::default(); layers],
            width,
        }
    }

    pub fn rows(&self) -> usize {
        self.layers[0].keys.len() / self.width
    }

    /// The next `count` rows, in order.
    pub fn causal(&mut self, count: usize) -> Segment<'_> {
        let first = self.rows();
        Segment {
            cache: self,
            positions: (first..first + count).collect(),
            mask: None,
        }
    }

    /// Keeps the first `cached` rows and, of those after them, the ones on `path`.
    pub fn keep(&mut self, cached: usize, path: &[usize]) {
        for layer in &mut self.layers {
            compact(&mut layer.keys, self.width, cached, path);
            compact(&mut layer.values, self.width, cached, path);
        }
    }
}
