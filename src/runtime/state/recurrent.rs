//! The state of one Gated DeltaNet or Mamba-2 layer. It cannot be cut back as a KV cache can, so
//! pending rows leave it alone, and the accepted ones are replayed when they are committed.

use crate::runtime::backend::cpu::recurrence::{Recurrence, Step};
use crate::runtime::backend::mask::Mask;

/// It stays on the host, whatever the backend.
#[derive(Debug)]
pub struct RecurrentState {
    recurrence: Recurrence,
    conv_kernel: usize,
    /// After the last committed row.
    matrices: Vec<f32>,
    /// Of the last committed rows that the convolution still reaches, and then of the pending ones.
    conv_inputs: Vec<Vec<f32>>,
    pending: Vec<Step>,
}

impl RecurrentState {
    pub fn new(recurrence: Recurrence, conv_kernel: usize) -> Self {
        Self {
            matrices: vec![0.0; recurrence.heads.state_size()],
            recurrence,
            conv_kernel,
            conv_inputs: Vec::new(),
            pending: Vec::new(),
        }
    }

    /// Adds the mask's new rows, and gives their outputs. `step` makes a row's step from what the
    /// convolution reads there: its own inputs, and then its ancestors'.
    pub fn forward(
        &mut self,
        mask: Mask,
        conv_inputs: impl Iterator<Item = Vec<f32>>,
        step: impl Fn(usize, &[&[f32]]) -> Step,
    ) -> Vec<f32> {
        self.conv_inputs.extend(conv_inputs);
        let first_slot = mask.slots - self.conv_inputs.len();
        let steps = (0..mask.rows).map(|row| {
            let slots = mask.lineage(row).take(self.conv_kernel);
            let inputs: Vec<&[f32]> = slots
                .map(|slot| &self.conv_inputs[slot - first_slot][..])
                .collect();
            step(row, &inputs)
        });
        self.pending.extend(steps);
        if mask.parents.is_empty() {
            return self.commit(&Vec::from_iter(0..mask.rows));
        }

        let path = |row| {
            let (committed, slots) = mask.path(row);
            assert_eq!(
                committed,
                mask.committed(),
                "only the last committed row has a state"
            );
            slots.iter().map(|slot| slot - committed).collect()
        };
        let paths: Vec<Vec<usize>> = (0..mask.rows).map(path).collect();
        self.recurrence
            .branch(&self.matrices, &self.pending, &paths)
    }

    /// Keeps these of the pending rows, and gives their outputs.
    pub(super) fn commit(&mut self, path: &[usize]) -> Vec<f32> {
        let steps: Vec<&Step> = path.iter().map(|row| &self.pending[*row]).collect();
        let outputs = self.recurrence.advance(&mut self.matrices, &steps);

        let mut inputs = self
            .conv_inputs
            .split_off(self.conv_inputs.len() - self.pending.len());
        self.conv_inputs
            .extend(path.iter().map(|row| std::mem::take(&mut inputs[*row])));
        let out_of_reach = self.conv_inputs.len().saturating_sub(self.conv_kernel - 1);
        self.conv_inputs.drain(..out_of_reach);
        self.pending.clear();
        outputs
    }
}
