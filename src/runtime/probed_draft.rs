//! Where a probe keeps its draft's weights. The draft runs thousands of times, so nothing of it is
//! streamed twice; and an MTP layer has as many experts as a layer of its target.

use std::collections::BTreeSet;

use super::runnable::Runnable;
use super::weights::spans::{self, LayerSpans};
use crate::checkpoint::Kind;
use crate::checkpoint::format::Storage;
use crate::source::Span;
use crate::support::disk;

/// More experts than this are mapped one at a time, from their files or from a temporary one.
const MOST_RESIDENT_EXPERT_BYTES: u64 = 1 << 30;

pub struct ProbedDraft<'a> {
    pub(super) runnable: &'a Runnable<'a>,
    pub(super) is_streamed: bool,
    /// What stays in memory.
    pub(super) resident: Vec<&'a Storage>,
    /// The experts, unless they are among that.
    pub(super) in_turn: Vec<Span>,
}

impl<'a> ProbedDraft<'a> {
    pub fn new(runnable: &'a Runnable<'a>, streams: bool) -> Self {
        let Runnable { spec, weights, .. } = runnable;
        let is_streamed = streams && runnable.can_stream();
        let experts = |layer: &Vec<_>| LayerSpans::new(weights, layer).experts;
        let mut in_turn: Vec<Span> = spec.layers.iter().flat_map(experts).collect();
        let size = Span::total(&in_turn);
        let folder = runnable.source.own_folder().filter(|_| is_streamed);
        let has_room = folder.is_none_or(|folder| disk::has_room(&folder, &[size]));

        let mut left_out = BTreeSet::from_iter(spec.spare.iter().map(|own| own.name.clone()));
        if matches!(runnable.model.kind, Kind::Mtp(_)) {
            left_out.extend([&spec.embed_tokens, &spec.lm_head].map(|own| own.name.clone()));
        }
        if size > MOST_RESIDENT_EXPERT_BYTES && has_room {
            left_out.extend(spec.layers.iter().flat_map(|own| spans::expert_names(own)));
        } else {
            in_turn.clear();
        }
        let resident = weights.iter().filter(|(name, _)| !left_out.contains(*name));
        Self {
            runnable,
            is_streamed,
            resident: resident.map(|(_, storage)| storage).collect(),
            in_turn,
        }
    }

    /// What is read from the hub.
    pub fn streamed_bytes(&self) -> u64 {
        let resident: u64 = self.resident.iter().map(|own| own.bytes()).sum();
        u64::from(self.is_streamed) * resident + self.temporary_bytes()
    }

    /// What goes to a temporary file.
    pub fn temporary_bytes(&self) -> u64 {
        u64::from(self.is_streamed) * Span::total(&self.in_turn)
    }

    /// Whether it may take its target's output head.
    pub fn borrows_head(&self) -> bool {
        let Runnable { model, spec, .. } = self.runnable;
        let has_its_own = self.runnable.weights.contains_key(&spec.lm_head.name);
        match model.kind {
            Kind::Language | Kind::Assistant(_) => false,
            _ => model.tap_head().is_none() || !has_its_own || self.runnable.borrows_head,
        }
    }
}
