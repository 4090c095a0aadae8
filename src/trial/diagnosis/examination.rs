//! One search from start to end: the candidates, and their test on held-out texts.

use std::collections::{BTreeSet, HashMap};

use super::change::Change;
use super::confirmation::{LARGE_GAIN, LEAST_GAIN};
use super::hidden_state::HiddenState;
use super::search::{Candidate, Search};
use super::taps::Taps;
use super::texts::{self, Read, Texts};
use super::token_map::TokenMap;
use super::{causes, template};
use crate::error::Result;
use crate::runtime::{Decoder, Reading};
use crate::trial::probe::Guesser;
use crate::trial::results::{ConfirmedFix, Diagnosis, Loading};
use crate::trial::setup::Setup;

/// The target's layers whose inputs the texts that choose must keep. They ascend.
pub fn layers_to_keep(setup: &Setup) -> Vec<usize> {
    let target = &setup.target;
    let draft = &setup.speculation().0;
    match HiddenState::both(target, draft, &target.taps) {
        Some(states) => states.map(|state| state.taps).concat(),
        None => Taps::new(target, draft, &target.taps).layers_to_keep(),
    }
}

pub struct Examination<'a> {
    pub setup: &'a Setup<'a>,
    pub texts: Texts,
    /// The readings of `texts.choosing`, with `layers_to_keep`.
    pub choosing: Vec<Reading>,
    pub read: Read<'a>,
    /// The target, where it is in memory and can answer prompts itself.
    pub writer: Option<&'a Decoder>,
}

impl Examination<'_> {
    pub fn run(&self, guesser: Guesser, names_an_engine: bool) -> Result<Diagnosis> {
        let target = &self.setup.target;
        let (draft, tree) = self.setup.speculation();
        let states = HiddenState::both(target, draft, guesser.taps);
        let has_a_token_map =
            draft.model.tap_head().is_some() && draft.checkpoint.token_map.d2t.is_some();
        let mut causes = Vec::new();
        for cause in causes::in_the_draft(target, draft, tree.depth()) {
            causes.extend(guesser.draft.varied(cause.variation)?.map(|_| cause));
        }
        let mut search = Search {
            draft: guesser.draft,
            taps: Taps::new(target, draft, guesser.taps),
            causes,
            token_map: TokenMap::new(&guesser.draft.target_ids, has_a_token_map),
            readings: &self.choosing,
            is_thorough: self.setup.plan.diagnose,
            guesses: HashMap::new(),
        };
        let mut diagnosis = Diagnosis {
            tried: search.tried(has_a_token_map),
            agreement: search.agreement(guesser.taps)?,
            variants: None,
            fix: None,
            one_engine: None,
            wiring: None,
        };

        if let Some([present, other]) = &states {
            diagnosis.tried.push(other.in_place_of(present).name);
            diagnosis.wiring = self.better_state(&mut search, other, present)?;
            if diagnosis.wiring.is_some() {
                // No edit must get the credit for making up a part of what the wrong state costs.
                search.taps.present = &other.taps;
            } else if !names_an_engine && !other.engines.is_empty() {
                diagnosis.one_engine = self.better_state(&mut search, present, other)?;
            }
        }
        for candidate in search.run()? {
            let present = search.as_it_is(candidate.depth);
            let changes = search.changes(&candidate);
            // An MTP layer may be trained for one step only, and then any change can move its
            // second guess by a few points.
            let counts = |fix: &ConfirmedFix| {
                states.is_none() || fix.depth == 1 || fix.gain.mean >= LARGE_GAIN
            };
            let fix = self.confirm(&search, [&present, &candidate], &changes)?;
            if let Some(mut fix) = fix.filter(counts) {
                fix.by_an_engine = search
                    .changes_the_embedding(&candidate)
                    .then_some(Loading::TargetsEmbedding);
                diagnosis.fix = Some(fix);
                break;
            }
        }
        diagnosis.variants = Some(search.variants());
        Ok(diagnosis)
    }

    /// For a weak draft that nothing else helps.
    pub fn try_templates(&self, guesser: Guesser, diagnosis: &mut Diagnosis) -> Result<()> {
        diagnosis.fix = template::search(self.setup, guesser, self.read, &mut diagnosis.tried)?;
        Ok(())
    }

    /// Present if the draft clearly does better on `state` than on `rival`.
    fn better_state(
        &self,
        search: &mut Search,
        state: &HiddenState,
        rival: &HiddenState,
    ) -> Result<Option<ConfirmedFix>> {
        if search.agreement(&state.taps)? < search.agreement(&rival.taps)? + LEAST_GAIN {
            return Ok(None);
        }
        let both = [rival, state].map(|state| Search::with_taps(&state.taps, 1));
        let fix = self.confirm(search, both.each_ref(), &[state.in_place_of(rival)])?;
        Ok(fix.map(|fix| ConfirmedFix {
            by_an_engine: (!state.engines.is_empty()).then(|| Loading::Taps(state.taps.clone())),
            ..fix
        }))
    }

    fn confirm(
        &self,
        search: &Search,
        [present, candidate]: [&Candidate; 2],
        changes: &[Change],
    ) -> Result<Option<ConfirmedFix>> {
        let layers = present.variant.taps.iter().chain(&candidate.variant.taps);
        let layers = Vec::from_iter(layers.copied().collect::<BTreeSet<_>>());
        let mut before = Vec::new();
        let mut after = Vec::new();
        let [own, built_in] = &self.texts.confirming;
        for (texts, writer) in [(own, None), (built_in, self.writer)] {
            let texts = match writer {
                Some(target) => texts::answered_by(target, texts, &self.setup.stop)?,
                None => texts.clone(),
            };
            if texts.is_empty() {
                continue;
            }
            let readings = (self.read)(&texts, &layers)?;
            before.extend(search.tallies(present, &readings)?);
            after.extend(search.tallies(candidate, &readings)?);
            let fix = ConfirmedFix::confirmed(changes, candidate.depth, &before, &after);
            if fix.is_some() || ConfirmedFix::is_ruled_out(&before, &after) {
                return Ok(fix);
            }
        }
        Ok(None)
    }
}
