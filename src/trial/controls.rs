//! The pair, broken on purpose in ways that only a run can show.

use fastrand::Rng;

use crate::error::Result;
use crate::runtime::{Draft, Transcript};

const SEED: u64 = 0x64_72_61_66_74;

#[derive(Clone, Copy)]
pub enum Control {
    /// The head gets real states of the same text, from other positions. What it still accepts,
    /// it owes to the tokens alone.
    WrongPositions,
    ScrambledHead,
    /// For an MTP layer, whose embedding and head are its target's: neither the token nor the hidden
    /// state reaches it. What it still accepts, it owes to the tokens that are common everywhere.
    ScrambledInputs,
}

impl Control {
    pub fn all(draft: &Draft) -> &'static [Self] {
        if draft.is_mtp() {
            &[Self::WrongPositions, Self::ScrambledInputs]
        } else if draft.reads_hidden_states() {
            &[Self::WrongPositions, Self::ScrambledHead]
        } else {
            &[Self::ScrambledHead]
        }
    }

    pub fn name(self) -> String {
        match self {
            Self::WrongPositions => "wrong-positions".to_owned(),
            Self::ScrambledHead => "scrambled-head".to_owned(),
            Self::ScrambledInputs => "scrambled-inputs".to_owned(),
        }
    }

    pub fn draft(self, sound: &Draft) -> Result<Draft> {
        let rng = &mut Rng::with_seed(SEED);
        match self {
            Self::WrongPositions => sound.with_scrambled_shared_queries(rng),
            Self::ScrambledHead => Ok(sound.with_scrambled_head(rng)),
            Self::ScrambledInputs => sound.with_scrambled_inputs(rng),
        }
    }

    /// Seeded by the prompt, so that its result does not depend on its neighbours.
    pub fn transcript(self, sound: &Transcript, prompt: &[u32]) -> Result<Transcript> {
        let seed = prompt
            .iter()
            .fold(SEED, |seed, id| seed.rotate_left(7) ^ u64::from(*id));
        match self {
            Self::WrongPositions => sound.with_shuffled_hidden_states(&mut Rng::with_seed(seed)),
            Self::ScrambledHead | Self::ScrambledInputs => Ok(sound.clone()),
        }
    }
}
