//! The same weights, read another way: to break a draft on purpose, or to find how it was meant.

use std::mem::discriminant;

use super::assistant_variation::AssistantVariation;
use super::block::BlockVariation;
use super::input::InputProjection;
use super::model::Draft;
use crate::checkpoint::Norm;
use crate::checkpoint::spec::{RopeScaling, RopeSpec};
use crate::error::Result;
use crate::runtime::layers::{Attention, Layer};

#[derive(Clone, Copy, Debug)]
pub enum Variation {
    /// The switch the other way, for a head with this many taps. A norm that it lacks gets no scale.
    Toggled(Norm, usize),
    RopeBase(f64),
    RopeScaling(Option<RopeScaling>),
    /// RoPE turns neighbouring values of a head, as in GGUF, in place of its two halves, or the
    /// other way round.
    InterleavedRope,
    NormEpsilon(f32),
    /// The token's embedding and the target's state change places.
    SwappedInputs,
    /// The target's in place of the draft's own, or the other way round.
    OtherEmbedding,
    /// The two norms before an MTP layer's projection change places.
    SwappedInputNorms,
    /// This is added to the scales of some of an MTP layer's norms.
    NormOffset(MtpNorms, f32),
    /// The same, on top of that: for norms whose fault shows only in later guesses.
    LaterNormOffset(MtpNorms, f32),
    /// RoPE turns all of each head, and not a part.
    WholeRope,
    Block(BlockVariation),
    Assistant(AssistantVariation),
}

/// A choice among an MTP layer's norms.
#[derive(Clone, Copy, Debug)]
pub struct MtpNorms {
    pub embedding: bool,
    pub hidden: bool,
    /// All those inside its decoder layer.
    pub layer: bool,
    pub last: bool,
}

impl Variation {
    /// Whether the fault that it undoes can leave a draft dead, and so hide another such.
    pub fn is_gross(self) -> bool {
        matches!(
            self,
            Self::Assistant(_)
                | Self::SwappedInputs
                | Self::SwappedInputNorms
                | Self::NormOffset(..)
        )
    }

    /// Whether both give a value to one setting.
    pub fn excludes(self, other: Self) -> bool {
        match (self, other) {
            (Self::Toggled(ours, _), Self::Toggled(theirs, _)) => ours == theirs,
            (Self::Block(ours), Self::Block(theirs)) => {
                discriminant(&ours) == discriminant(&theirs)
            }
            (Self::Assistant(ours), Self::Assistant(theirs)) => {
                discriminant(&ours) == discriminant(&theirs)
            }
            _ => discriminant(&self) == discriminant(&other),
        }
    }
}

impl Draft {
    /// The same draft with the rows of its head shuffled, which is to say their meanings.
    pub fn with_scrambled_head(&self, rng: &mut fastrand::Rng) -> Self {
        let mut ids = self.target_ids.to_vec();
        rng.shuffle(&mut ids);
        Self {
            target_ids: ids.into(),
            ..self.clone()
        }
    }

    pub fn is_mtp(&self) -> bool {
        matches!(self.input, InputProjection::Mtp(_))
    }

    /// The same MTP layer with half the values of both inputs negated, so that its projection gets
    /// noise of the usual size.
    pub fn with_scrambled_inputs(&self, rng: &mut fastrand::Rng) -> Result<Self> {
        let mut scrambled = self.clone();
        if let InputProjection::Mtp(mtp) = &mut scrambled.input {
            mtp.embedding_norm = mtp.embedding_norm.with_random_signs(rng)?;
            mtp.hidden_norm = mtp.hidden_norm.with_random_signs(rng)?;
        }
        Ok(scrambled)
    }

    /// Absent if it does not apply to this draft.
    pub fn varied(&self, variation: Variation) -> Result<Option<Self>> {
        let mut varied = self.clone();
        match (variation, &mut varied.input) {
            (Variation::Assistant(own), _) => return varied.varied_assistant(own),
            (Variation::Toggled(norm, taps), InputProjection::Eagle3(head)) => {
                let size = head.fc.weight.columns();
                match norm {
                    Norm::BeforeResidual => head.norm_before_residual ^= true,
                    Norm::Output => varied.passes_on_normed_state ^= true,
                    Norm::BeforeFc if head.norm_before_fc.is_some() => head.norm_before_fc = None,
                    Norm::BeforeFc => head.norm_before_fc = Some(head.hidden_norm.unscaled(size)?),
                    Norm::PerTap if !head.tap_norms.is_empty() => head.tap_norms.clear(),
                    Norm::PerTap => {
                        head.tap_norms = vec![head.hidden_norm.unscaled(size / taps)?; taps]
                    }
                }
            }
            // Turning a sound layer down can also help later guesses, if it was trained for one step.
            (Variation::LaterNormOffset(chosen, offset), _)
                if chosen.layer && !self.has_scales_off_by(-offset)? =>
            {
                return Ok(None);
            }
            (Variation::Block(own), InputProjection::Block(block)) => {
                if !block.vary(own) {
                    return Ok(None);
                }
            }
            (Variation::WholeRope, _) => varied.change_layers(|layer| {
                layer
                    .attention_mut()
                    .into_iter()
                    .for_each(Attention::rotate_whole_heads)
            }),
            (Variation::SwappedInputNorms, InputProjection::Mtp(mtp)) => {
                std::mem::swap(&mut mtp.embedding_norm, &mut mtp.hidden_norm);
            }
            (
                Variation::NormOffset(chosen, offset) | Variation::LaterNormOffset(chosen, offset),
                InputProjection::Mtp(mtp),
            ) => {
                let mut layers = self.layers.to_vec();
                let mut norms = Vec::new();
                norms.extend(chosen.embedding.then_some(&mut mtp.embedding_norm));
                norms.extend(chosen.hidden.then_some(&mut mtp.hidden_norm));
                norms.extend(
                    layers
                        .iter_mut()
                        .flat_map(Layer::norms_mut)
                        .filter(|_| chosen.layer),
                );
                let last = varied.norm.as_mut().filter(|_| chosen.last);
                norms.extend(last.map(|own| &mut own.norm));
                for norm in norms {
                    *norm = norm.clone().plus(offset)?;
                }
                varied.layers = layers.into();
            }
            (
                Variation::Toggled(..)
                | Variation::Block(_)
                | Variation::SwappedInputNorms
                | Variation::NormOffset(..)
                | Variation::LaterNormOffset(..),
                _,
            )
            | (
                Variation::SwappedInputs,
                InputProjection::Standalone(_) | InputProjection::Block(_),
            ) => {
                return Ok(None);
            }
            (Variation::RopeBase(base), _) => varied.change_rope(|rope, _| rope.base = base),
            (Variation::RopeScaling(scaling), _) => {
                varied.change_rope(|rope, _| rope.scaling = scaling)
            }
            (Variation::InterleavedRope, _) => {
                varied.change_rope(|_, is_interleaved| *is_interleaved ^= true)
            }
            (Variation::NormEpsilon(epsilon), input) => {
                let own = match input {
                    InputProjection::Standalone(_)
                    | InputProjection::Assistant(_)
                    | InputProjection::Eagle { .. } => Vec::new(),
                    InputProjection::Eagle3(head) => head
                        .tap_norms
                        .iter_mut()
                        .chain(&mut head.norm_before_fc)
                        .chain([&mut head.hidden_norm])
                        .collect(),
                    InputProjection::Block(block) => vec![&mut block.hidden_norm],
                    InputProjection::Mtp(mtp) => {
                        vec![&mut mtp.embedding_norm, &mut mtp.hidden_norm]
                    }
                };
                let last = varied.norm.as_mut().map(|own| &mut own.norm);
                for norm in own.into_iter().chain(last) {
                    norm.epsilon = epsilon;
                }
                varied.change_layers(|layer| {
                    layer
                        .norms_mut()
                        .into_iter()
                        .for_each(|norm| norm.epsilon = epsilon)
                });
            }
            (Variation::SwappedInputs, _) => varied.puts_hidden_state_first ^= true,
            (Variation::OtherEmbedding, _) => match varied.other_embedding.take() {
                Some(embedding) => varied.embed_tokens = embedding,
                None => return Ok(None),
            },
        }
        Ok(Some(varied))
    }

    /// Whether its layers' norms are nearer to that much from 1, where training starts them, than to 1.
    fn has_scales_off_by(&self, offset: f32) -> Result<bool> {
        let mut layers = self.layers.to_vec();
        let norms = layers.iter_mut().flat_map(Layer::norms_mut);
        let means: Vec<f32> = norms.map(|norm| norm.mean_scale()).collect::<Result<_>>()?;
        let excess = means.iter().sum::<f32>() / means.len() as f32 - 1.0;
        Ok((excess - offset).abs() < excess.abs())
    }

    /// `change` also gets whether it is interleaved.
    fn change_rope(&mut self, change: impl Fn(&mut RopeSpec, &mut bool)) {
        self.change_layers(|layer| {
            if let Some(own) = layer.attention_mut() {
                change(&mut own.rope, &mut own.has_interleaved_rope);
            }
            if let Some(own) = layer.latent_attention_mut() {
                change(&mut own.rope, &mut own.has_interleaved_rope);
            }
            if let Some(own) = layer.compressed_attention_mut() {
                change(&mut own.rope, &mut true);
            }
        });
    }

    fn change_layers(&mut self, change: impl Fn(&mut Layer)) {
        let mut layers = self.layers.to_vec();
        layers.iter_mut().for_each(change);
        self.layers = layers.into();
    }
}
