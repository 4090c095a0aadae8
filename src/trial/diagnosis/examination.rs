//! One search from start to end: the candidates, and their test on held-out texts.

use std::collections::{BTreeSet, HashMap};

use super::search::{Candidate, Search};
use super::taps::Taps;
use super::texts::{self, Read, Texts};
use super::token_map::TokenMap;
use super::{causes, template};
use crate::error::Result;
use crate::runtime::{Decoder, Draft, Reading};
use crate::trial::results::{Diagnosis, Fix};
use crate::trial::setup::Setup;

/// The target's layers whose inputs the texts that choose must keep. They ascend.
pub fn layers_to_keep(setup: &Setup) -> Vec<usize> {
    Taps::new(&setup.target, &setup.speculation().0).layers_to_keep()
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
    /// `is_weak` is whether the trial found the draft so.
    pub fn run(&self, loaded: &Draft, is_weak: bool) -> Result<Diagnosis> {
        let target = &self.setup.target;
        let draft = &self.setup.speculation().0;
        let has_a_token_map =
            draft.model.eagle3().is_some() && draft.checkpoint.token_map.d2t.is_some();
        let mut causes = Vec::new();
        for cause in causes::in_the_draft(target, draft) {
            causes.extend(loaded.varied(cause.variation)?.map(|_| cause));
        }
        let mut search = Search {
            draft: loaded,
            taps: Taps::new(target, draft),
            causes,
            token_map: TokenMap::new(&loaded.target_ids, has_a_token_map),
            readings: &self.choosing,
            is_thorough: self.setup.plan.diagnose,
            guesses: HashMap::new(),
        };
        let mut diagnosis = Diagnosis {
            tried: search.tried(has_a_token_map),
            agreement: search.agreement()?,
            variants: None,
            fix: None,
            one_engine: None,
        };
        for candidate in search.run()? {
            diagnosis.fix = self.confirm(&search, &candidate)?;
            if diagnosis.fix.is_some() {
                break;
            }
        }
        diagnosis.variants = Some(search.variants());
        if is_weak && diagnosis.fix.is_none() {
            diagnosis.fix = template::search(self.setup, loaded, self.read, &mut diagnosis.tried)?;
        }
        Ok(diagnosis)
    }

    fn confirm(&self, search: &Search, candidate: &Candidate) -> Result<Option<Fix>> {
        let present = search.as_it_is(candidate.depth);
        let layers = present.variant.taps.iter().chain(&candidate.variant.taps);
        let layers = Vec::from_iter(layers.copied().collect::<BTreeSet<_>>());
        let changes = search.changes(candidate);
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
            before.extend(search.tallies(&present, &readings)?);
            after.extend(search.tallies(candidate, &readings)?);
            if let Some(fix) = Fix::confirmed(&changes, candidate.depth, &before, &after) {
                let changes_the_embedding = search.changes_the_embedding(candidate);
                return Ok(Some(Fix {
                    changes_the_embedding,
                    ..fix
                }));
            }
            if Fix::is_ruled_out(&before, &after) {
                break;
            }
        }
        Ok(None)
    }
}
