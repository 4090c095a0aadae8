//! A linear layer.

use super::weight::Weight;
use crate::error::Result;
use crate::runtime::backend::buffer::Allocation;
use crate::runtime::backend::{BackendRef, Buffer, HeadRows, Operand, Unary};

#[derive(Clone)]
pub struct Linear {
    pub backend: BackendRef,
    pub weight: Weight,
    /// The device's own copy.
    pub(super) placed: Option<Allocation>,
    /// Where each group of weights has an offset: those as a layer, and a row of a 1 for each of a
    /// group's inputs. No kernel then needs to know of offsets.
    pub(super) offsets: Option<Box<(Self, Buffer)>>,
    pub(super) bias: Option<Buffer>,
    /// Outputs are squashed by `tanh` to lie within this.
    pub(super) cap: Option<f32>,
}

impl Linear {
    pub fn with_bias(self, bias: Option<Buffer>) -> Self {
        Self { bias, ..self }
    }

    /// As an output head with this cap on its logits, or with none.
    pub fn capped(self, cap: Option<f32>) -> Self {
        Self { cap, ..self }
    }

    pub fn forward(&self, inputs: &Buffer) -> Result<Buffer> {
        Self::forward_each([self], inputs).map(|[outputs]| outputs)
    }

    /// Layers that read the same inputs are quicker together.
    pub fn forward_each<const N: usize>(
        layers: [&Self; N],
        inputs: &Buffer,
    ) -> Result<[Buffer; N]> {
        let backend = layers[0].backend;
        let mut products = Vec::new();
        if layers.iter().all(|layer| layer.weight.inputs().is_none()) {
            products = backend.multiply(inputs, &layers.map(Self::operand))?;
        } else {
            for layer in layers {
                products.extend(backend.multiply(&layer.reordered(inputs)?, &[layer.operand()])?);
            }
        }
        let is_watched = layers.iter().any(|layer| layer.weight.gauge.is_some());
        let input_peak = is_watched.then(|| backend.peak(inputs)).transpose()?;
        for (product, layer) in products.iter_mut().zip(layers) {
            if let Some((offsets, sums)) = layer.offsets_and_their_inputs(inputs)? {
                *product = product.plus(&offsets.forward(&sums)?)?;
            }
            if let Some(bias) = &layer.bias {
                *product = product.plus(bias)?;
            }
            if let Some((gauge, input_peak)) = layer.weight.gauge.as_ref().zip(input_peak) {
                gauge.note(input_peak);
                gauge.note(backend.peak(product)?);
            }
            if let Some(cap) = layer.cap {
                *product = product.map(Unary::SoftCap(cap))?;
            }
        }
        Ok(products.try_into().expect("each layer gives a product"))
    }

    /// Each head of `inputs` goes through its own rows of a layer that has no bias.
    pub fn forward_heads(&self, inputs: &Buffer, heads: HeadRows) -> Result<Buffer> {
        let backend = self.backend;
        let mut products =
            backend.multiply_heads(&self.reordered(inputs)?, &self.operand(), heads)?;
        if let Some((offsets, sums)) = self.offsets_and_their_inputs(inputs)? {
            products = products.plus(&offsets.forward_heads(&sums, heads)?)?;
        }
        if let Some(gauge) = &self.weight.gauge {
            gauge.note(backend.peak(inputs)?);
            gauge.note(backend.peak(&products)?);
        }
        Ok(products)
    }

    /// An offset multiplies the sum of its group's inputs.
    fn offsets_and_their_inputs(&self, inputs: &Buffer) -> Result<Option<(&Self, Buffer)>> {
        let Some((offsets, ones)) = self.offsets.as_deref() else {
            return Ok(None);
        };
        let group = ones.columns();
        let sums = self.reordered(inputs)?.reshape(group)?.mix(group, ones)?;
        Ok(Some((offsets, sums.reshape(inputs.columns() / group)?)))
    }

    fn operand(&self) -> Operand<'_> {
        Operand {
            stored: self.weight.stored(),
            placed: self.placed.as_ref(),
        }
    }

    /// A layer that was quantised in an order of its own reads each head of inputs in that order.
    fn reordered(&self, inputs: &Buffer) -> Result<Buffer> {
        let Some(order) = self.weight.inputs() else {
            return Ok(inputs.clone());
        };
        let by_head = inputs.reshape(order.len())?;
        by_head.pick_columns(order)?.reshape(inputs.columns())
    }
}
