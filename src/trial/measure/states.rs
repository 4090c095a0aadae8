//! Which of the target's states a probe keeps, so that one pass serves this draft and the next ones.
//!
//! What measures a draft is kept exactly, and what only the search reads is rounded. A draft reads
//! what it needs and no more, so its figures do not depend on what else was kept.

use std::cmp::Reverse;

use crate::checkpoint::DefaultTaps;
use crate::runtime::{FINAL, Fidelity, Runnable, Text, Wanted};
use crate::trial::diagnosis::{Texts, layers_to_keep, templated};
use crate::trial::setup::Setup;

/// The states may take this part of the size of the target's weights, within the bounds below.
const PART_OF_THE_WEIGHTS: u64 = 12;
const LEAST_BYTES: u64 = 16 << 20;
const MOST_BYTES: u64 = 640 << 20;
/// Most DFlash drafts have five layers, and as many taps.
const USUAL_BLOCK_TAPS: DefaultTaps = DefaultTaps::Spread(5);

pub struct States {
    /// By this draft, its controls and its search.
    pub needed: Wanted,
    /// Those, and what other drafts are likely to need.
    pub cached: Wanted,
}

struct Planner<'a> {
    measured: &'a [Text],
    /// The search's texts on which it may move a tap to any layer.
    short: Vec<Text>,
    /// Its others.
    confirming: &'a [Text],
    /// In each chat template that it may try.
    templated: Vec<Text>,
    depth: usize,
    columns: usize,
    allowance: u64,
}

impl States {
    pub fn new(setup: &Setup, measured: &[Text], searched: Option<&Texts>) -> Self {
        let target = &setup.target;
        let weights = Runnable::weight_bytes([target].into_iter());
        let short = |texts: &Texts| [&texts.choosing[..], &texts.confirming[0]].concat();
        let planner = Planner {
            measured,
            short: searched.map(short).unwrap_or_default(),
            confirming: searched.map_or(&[], |texts| &texts.confirming[1]),
            templated: searched.map_or(Vec::new(), |_| templated(setup)),
            depth: target.model.layers,
            columns: target.model.hidden,
            allowance: (weights / PART_OF_THE_WEIGHTS).clamp(LEAST_BYTES, MOST_BYTES),
        };
        planner.plan(&target.taps, &layers_to_keep(setup))
    }
}

impl Planner<'_> {
    /// `searchable` are the layers that the draft's search would read, given room for them all.
    fn plan(&self, taps: &[usize], searchable: &[usize]) -> States {
        let usual = self.default_taps(DefaultTaps::Eagle3);
        let with_usual =
            |wanted: &Wanted| self.and_draft(&self.and_draft(wanted, &usual), &[FINAL]);
        let usual_bytes = with_usual(&Wanted::default()).bytes(self.columns);
        let spread = self.spread(&usual, usual_bytes);

        let has_taps = searchable.len() > 1;
        let own = if has_taps {
            taps.to_vec()
        } else {
            [searchable, &[FINAL]].concat()
        };
        let mut needed = self.and_draft(&Wanted::default(), &own);
        let mut cached = needed.clone();
        cached.add(&self.short, &spread, Fidelity::Rounded);
        let mut others = Vec::new();
        if has_taps {
            cached.add(self.confirming, &usual, Fidelity::Rounded);
            needed = cached.clone();
            others.extend([-1, 1].map(|by| self.shifted(taps, by)));
        }
        if usual_bytes <= self.allowance {
            cached = with_usual(&cached);
        }

        // An MTP layer may read the state before the final norm.
        others.push(vec![self.depth, FINAL]);
        others.push(self.default_taps(USUAL_BLOCK_TAPS));
        let every_layer = ((0..=self.depth).collect(), LEAST_BYTES);
        let others = others.into_iter().map(|taps| (taps, self.allowance));
        for (taps, most) in others.chain([every_layer]) {
            let more = self.and_draft(&cached, &taps);
            if more.bytes(self.columns) <= most {
                cached = more;
            }
        }
        States { needed, cached }
    }

    /// Adds what a draft with these taps reads, and what shows that they are each one layer off.
    fn and_draft(&self, wanted: &Wanted, taps: &[usize]) -> Wanted {
        let mut wanted = wanted.clone();
        let near = if taps.contains(&FINAL) {
            taps.to_vec()
        } else {
            self.around(taps)
        };
        wanted.add(self.measured, taps, Fidelity::Exact);
        wanted.add(&self.short, &near, Fidelity::Rounded);
        wanted.add(self.confirming, &near, Fidelity::Rounded);
        wanted.add(&self.templated, taps, Fidelity::Rounded);
        wanted
    }

    /// The layers around the usual taps, and as many others as there is room for, spread evenly.
    /// They do not depend on the draft.
    fn spread(&self, usual: &[usize], usual_bytes: u64) -> Vec<usize> {
        let mut one_layer = Wanted::default();
        one_layer.add(&self.short, &[0], Fidelity::Rounded);
        // Transcripts that are over the allowance by themselves must not cost the search its layers.
        let room = self.allowance.checked_sub(usual_bytes);
        let count = room.unwrap_or(self.allowance) / one_layer.bytes(self.columns).max(1);

        let near = self.around(usual);
        let mut others = Vec::from_iter((0..=self.depth).filter(|layer| !near.contains(layer)));
        others.sort_by_key(|layer| Reverse(layer.trailing_zeros()));
        others.truncate(count as usize);
        [near, others].concat()
    }

    fn around(&self, taps: &[usize]) -> Vec<usize> {
        [-1, 0, 1].map(|by| self.shifted(taps, by)).concat()
    }

    fn shifted(&self, taps: &[usize], by: isize) -> Vec<usize> {
        let moved = taps.iter().filter_map(|tap| tap.checked_add_signed(by));
        moved.filter(|tap| *tap <= self.depth).collect()
    }

    fn default_taps(&self, kind: DefaultTaps) -> Vec<usize> {
        let taps = kind.on(self.depth).into_iter().flat_map(usize::try_from);
        taps.filter(|tap| *tap <= self.depth).collect()
    }
}
