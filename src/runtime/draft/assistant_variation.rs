//! The other ways to read a Gemma 4 assistant.

use super::input::InputProjection;
use super::model::Draft;
use crate::error::Result;
use crate::runtime::layers::Layer;

#[derive(Clone, Copy, Debug)]
pub enum AssistantVariation {
    UnscaledEmbedding,
    /// This is added to the scale of every norm.
    NormOffset(f32),
    /// Of the layers that have one.
    Window(usize),
    InvertedOrdering,
    /// Only where the ordering leaves tokens out: sound centroids also cost a few guesses.
    WholeHead,
}

impl Draft {
    /// A target's keys keep their positions when its rows are shuffled, so an assistant would still
    /// find them. With half of each query's values negated it cannot. Other drafts stay as they are.
    pub fn with_scrambled_shared_queries(&self, rng: &mut fastrand::Rng) -> Result<Self> {
        let mut layers = self.layers.to_vec();
        for attention in layers.iter_mut().filter_map(Layer::shared_attention_mut) {
            attention.query_norm = attention.query_norm.with_random_signs(rng)?;
        }
        Ok(Self {
            layers: layers.into(),
            ..self.clone()
        })
    }

    /// Absent if it does not apply to this draft.
    pub(super) fn varied_assistant(
        mut self,
        variation: AssistantVariation,
    ) -> Result<Option<Self>> {
        let InputProjection::Assistant(assistant) = &mut self.input else {
            return Ok(None);
        };
        let inverted = assistant.centroids.as_ref().map(|own| own.inverted());
        let mut layers = self.layers.to_vec();
        match (variation, inverted) {
            (AssistantVariation::UnscaledEmbedding, _) => assistant.embedding_scale = 1.0,
            (AssistantVariation::NormOffset(offset), _) => {
                let last = self.norm.as_mut().map(|own| &mut own.norm);
                for norm in layers.iter_mut().flat_map(Layer::norms_mut).chain(last) {
                    *norm = norm.clone().plus(offset)?;
                }
            }
            (AssistantVariation::Window(size), _) => {
                for attention in layers.iter_mut().filter_map(Layer::shared_attention_mut) {
                    attention.window = attention.window.and(Some(size));
                }
            }
            (AssistantVariation::InvertedOrdering, Some(inverted @ Some(_)))
            | (AssistantVariation::WholeHead, Some(inverted @ None)) => {
                assistant.centroids = inverted
            }
            (AssistantVariation::InvertedOrdering | AssistantVariation::WholeHead, _) => {
                return Ok(None);
            }
        }
        self.layers = layers.into();
        Ok(Some(self))
    }
}
