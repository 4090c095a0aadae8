//! The same weights, read another way: to break a draft on purpose, or to find how it was meant.

use super::{Draft, Intake};
use crate::checkpoint::Norm;
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Variation {
    /// The switch the other way, for a head with this many taps. A norm that it lacks gets no scale.
    Toggled(Norm, usize),
    RopeBase(f64),
    Tokens(TokenReading),
    TargetsEmbedding,
}

/// What a row of the output head stands for, other than its number plus its entry in `d2t`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenReading {
    EntryAlone,
    NumberAlone,
    /// The same tokens, in the ascending order that `t2d` implies.
    Ascending,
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

    /// Absent if it does not apply to this draft, or would change nothing.
    pub fn varied(&self, variation: Variation) -> Result<Option<Self>> {
        let mut varied = self.clone();
        match (variation, &mut varied.intake) {
            (Variation::Toggled(norm, taps), Intake::Eagle3(head)) => {
                let width = head.fc.table.stored().columns;
                match norm {
                    Norm::BeforeResidual => head.norm_before_residual ^= true,
                    Norm::Output => varied.passes_on_normed ^= true,
                    Norm::BeforeFc if head.norm_before_fc.is_some() => head.norm_before_fc = None,
                    Norm::BeforeFc => head.norm_before_fc = Some(head.hidden_norm.unscaled(width)?),
                    Norm::PerTap if !head.tap_norms.is_empty() => head.tap_norms.clear(),
                    Norm::PerTap => {
                        head.tap_norms = vec![head.hidden_norm.unscaled(width / taps)?; taps]
                    }
                }
            }
            (Variation::RopeBase(base), _) if base != self.rope.base => {
                varied.rope = self.rope.with_base(base);
            }
            (Variation::Tokens(reading), Intake::Eagle3(_)) => {
                varied.target_ids = reading.of(&self.target_ids).into();
                if varied.target_ids == self.target_ids {
                    return Ok(None);
                }
            }
            (Variation::TargetsEmbedding, _) => match varied.targets_embedding.take() {
                Some(embedding) => varied.embedding = embedding,
                None => return Ok(None),
            },
            _ => return Ok(None),
        }
        Ok(Some(varied))
    }
}

impl TokenReading {
    fn of(self, target_ids: &[u32]) -> Vec<u32> {
        let numbered = (0..).zip(target_ids);
        match self {
            Self::EntryAlone => numbered
                .map(|(number, id)| id.wrapping_sub(number))
                .collect(),
            Self::NumberAlone => numbered.map(|(number, _)| number).collect(),
            Self::Ascending => {
                let mut ids = target_ids.to_vec();
                ids.sort_unstable();
                ids
            }
        }
    }
}
