//! The state of one Gated DeltaNet or Mamba-2 layer. It cannot be cut back as a KV cache can, so
//! pending rows leave it alone, and the accepted ones are replayed when they are committed.

use crate::error::Result;
use crate::runtime::backend::mask::Mask;
use crate::runtime::backend::recurrence::{Recurrence, StepInputs, Walk};
use crate::runtime::backend::{BackendRef, Buffer};

#[derive(Debug)]
pub struct RecurrentState {
    backend: BackendRef,
    recurrence: Recurrence,
    /// After the last committed row.
    matrices: Buffer,
    /// Of the last committed rows that the convolution still reaches, and then of the pending ones.
    conv_inputs: Option<Buffer>,
    /// A step for each pending row.
    pending: Option<Buffer>,
}

fn append(rows: &mut Option<Buffer>, more: &Buffer) -> Result<Buffer> {
    let all = Buffer::join_rows(&Vec::from_iter(rows.iter().chain([more])))?;
    Ok(rows.insert(all).clone())
}

impl RecurrentState {
    pub fn new(backend: BackendRef, recurrence: &Recurrence) -> Result<Self> {
        Ok(Self {
            backend,
            recurrence: recurrence.clone(),
            matrices: Buffer::zeros(backend, [1, recurrence.heads.state_size()])?,
            conv_inputs: None,
            pending: None,
        })
    }

    /// Adds the mask's new rows, and gives their outputs.
    pub fn forward(&mut self, mask: Mask, qkv: &Buffer, dt: &Buffer, b: &Buffer) -> Result<Buffer> {
        let conv_inputs = &append(&mut self.conv_inputs, qkv)?;
        let first_slot = mask.slots - conv_inputs.rows();
        let taps = |row| {
            let slots = mask.lineage(row).take(self.recurrence.conv.rows());
            slots.map(|slot| slot - first_slot).collect()
        };
        let taps = &Vec::from_iter((0..mask.rows).map(taps));
        let inputs = StepInputs {
            conv_inputs,
            taps,
            dt,
            b,
        };
        let steps = self.backend.convolve(&self.recurrence, &inputs)?;
        let steps = append(&mut self.pending, &steps)?;
        if mask.parents.is_empty() {
            let all = Vec::from_iter(0..mask.rows);
            self.keep_inputs(&all)?;
            return self.walk(&steps, &Walk::along(&all));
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
        self.walk(&steps, &Walk::branching(&paths))
    }

    /// Keeps these of the pending rows.
    pub(super) fn commit(&mut self, path: &[usize]) -> Result<()> {
        if let Some(steps) = self.pending.as_ref().filter(|_| !path.is_empty()) {
            self.walk(steps, &Walk::along(path))?;
        }
        self.keep_inputs(path)
    }

    fn walk(&self, steps: &Buffer, walk: &Walk) -> Result<Buffer> {
        self.backend
            .recur(&self.recurrence, &self.matrices, steps, walk)
    }

    /// Leaves no row pending, and only the inputs that the convolution will reach after `path`.
    fn keep_inputs(&mut self, path: &[usize]) -> Result<()> {
        if let Some((inputs, steps)) = self.conv_inputs.as_mut().zip(self.pending.take()) {
            let committed = inputs.rows() - steps.rows();
            let kept = Vec::from_iter((0..committed).chain(path.iter().map(|row| committed + row)));
            let out_of_reach = kept.len().saturating_sub(self.recurrence.conv.rows() - 1);
            *inputs = inputs.pick(&kept[out_of_reach..])?;
        }
        Ok(())
    }
}
