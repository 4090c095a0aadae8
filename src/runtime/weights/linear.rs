//! A linear layer.

use candle_core::Tensor;

use super::weight::Weight;
use crate::error::Result;
use crate::runtime::backend::{BackendRef, Operand};

#[derive(Clone)]
pub struct Linear {
    pub backend: BackendRef,
    pub weight: Weight,
    /// The device's own copy.
    pub(super) placed: Option<Tensor>,
    pub(super) bias: Option<Tensor>,
    /// Outputs are squashed by `tanh` to lie within this.
    pub(super) cap: Option<f32>,
}

impl Linear {
    pub fn with_bias(self, bias: Option<Tensor>) -> Self {
        Self { bias, ..self }
    }

    /// As an output head with this cap on its logits, or with none.
    pub fn capped(self, cap: Option<f32>) -> Self {
        Self { cap, ..self }
    }

    pub fn forward(&self, inputs: &Tensor) -> Result<Tensor> {
        Self::forward_each([self], inputs).map(|[outputs]| outputs)
    }

    /// Layers that read the same inputs are quicker together.
    pub fn forward_each<const N: usize>(
        layers: [&Self; N],
        inputs: &Tensor,
    ) -> Result<[Tensor; N]> {
        let backend = layers[0].backend;
        let operands = layers.map(|layer| Operand {
            stored: layer.weight.stored(),
            placed: layer.placed.as_ref(),
        });
        let is_watched = layers.iter().any(|layer| layer.weight.gauge.is_some());
        let input_peak = if is_watched {
            backend.peak(inputs)?
        } else {
            0.0
        };
        let mut products = if layers.iter().all(|layer| layer.weight.inputs().is_none()) {
            backend.multiply(inputs, &operands)?
        } else {
            let each = layers.iter().zip(operands);
            each.map(|(layer, operand)| layer.multiply_reordered(inputs, operand))
                .collect::<Result<_>>()?
        };
        for (product, layer) in products.iter_mut().zip(layers) {
            if let Some(bias) = &layer.bias {
                *product = backend.add(product, &bias.broadcast_as(product.shape())?)?;
            }
            if let Some(gauge) = &layer.weight.gauge {
                gauge.note(input_peak);
                gauge.note(backend.peak(product)?);
            }
            if let Some(cap) = layer.cap.map(f64::from) {
                *product = ((&*product / cap)?.tanh()? * cap)?;
            }
        }
        Ok(products.try_into().expect("each layer gives a product"))
    }

    /// Each layer that was quantised in an order of its own reads the inputs in that order.
    fn multiply_reordered(&self, inputs: &Tensor, operand: Operand) -> Result<Tensor> {
        let inputs = match self.weight.inputs() {
            Some(order) => inputs
                .contiguous()?
                .index_select(&Tensor::new(order, inputs.device())?, 1)?,
            None => inputs.clone(),
        };
        Ok(self.backend.multiply(&inputs, &[operand])?.remove(0))
    }

    /// The share of its size by which an output may differ between two passes over the same text.
    pub fn rounding(&self) -> f32 {
        self.backend.rounding(self.weight.stored().precision)
    }
}
