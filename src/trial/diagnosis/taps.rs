//! Other taps for an EAGLE3 head or a block draft: which to try, and the edit that would give them.

use serde_json::json;

use super::change::Change;
use super::edits;
use crate::checkpoint::{Model, TapHead, TapList};
use crate::runtime::Runnable;
use crate::support::text::join;

/// A block draft has more taps than a head and a costlier pass, so one moves only this far at a time.
const BLOCK_REACH: usize = 2;

/// A list of taps is in the order of the blocks of `fc`. Engines give only ascending ones.
pub struct Taps<'a> {
    pub present: &'a [usize],
    head: Option<&'a TapHead>,
    layers: usize,
    draft: &'a Model,
}

impl<'a> Taps<'a> {
    pub fn new(target: &'a Runnable, draft: &'a Runnable, present: &'a [usize]) -> Self {
        Self {
            present,
            head: draft.model.tap_head().filter(|_| !target.taps.is_empty()),
            layers: target.model.layers,
            draft: draft.model,
        }
    }

    /// The layers whose inputs any list would need. They ascend.
    pub fn layers_to_keep(&self) -> Vec<usize> {
        match self.head {
            Some(_) => (0..=self.layers).collect(),
            None => self.present.to_vec(),
        }
    }

    /// The usual taps, the neighbours of those and of `taps`, and an even spread, each in the order
    /// of `taps`; then `taps` and the usual ones in every other order.
    pub fn likely_for(&self, taps: &[usize]) -> Vec<Vec<usize>> {
        let usual = self.usual().unwrap_or_else(|| ascending(taps));
        let spread = (1..=taps.len()).map(|part| part * self.layers / (taps.len() + 1));
        let sets = ([0, -1, 1].into_iter().flat_map(|by| shifted(&usual, by)))
            .chain([-1, 1, -2, 2].into_iter().flat_map(|by| shifted(taps, by)))
            .chain([spread.collect()]);
        let in_order = sets.map(|set| in_the_order_of(taps, &set));
        let mut likely = Vec::new();
        for list in in_order.chain(orders(taps)).chain(orders(&usual)) {
            if list != taps && self.is_possible(&list) && !likely.contains(&list) {
                likely.push(list);
            }
        }
        likely
    }

    fn is_of_a_block(&self) -> bool {
        self.draft.dflash().is_some()
    }

    /// What `one_step_from` tries, in words.
    pub fn single_moves(&self) -> &'static str {
        if self.is_of_a_block() {
            "each tap at the layers around it"
        } else {
            "each tap at every other layer"
        }
    }

    /// Each list that differs from `taps` in one place.
    pub fn one_step_from(&self, taps: &[usize]) -> Vec<Vec<usize>> {
        let reach = if self.is_of_a_block() {
            BLOCK_REACH
        } else {
            self.layers
        };
        let moves = (0..taps.len()).flat_map(|place| {
            let near = (0..=self.layers).filter(move |layer| layer.abs_diff(taps[place]) <= reach);
            near.map(move |layer| with_tap(taps, place, layer))
        });
        moves
            .filter(|list| list != taps && self.is_possible(list))
            .collect()
    }

    /// Lists that are plainer than `taps` and may do as well, the plainest first.
    pub fn plainer_than(&self, taps: &[usize]) -> Vec<Vec<usize>> {
        // Producers of block drafts differ on whether an id names a layer's input or its output.
        let renumbered = [-1, 1]
            .into_iter()
            .filter_map(|by| shifted(self.present, by));
        let known: Vec<Vec<usize>> = [self.present.to_vec()]
            .into_iter()
            .chain(self.usual())
            .chain(renumbered.filter(|list| self.is_of_a_block() && self.is_possible(list)))
            .collect();
        let mut plainer = known.clone();
        plainer.extend(known.iter().map(|set| in_the_order_of(taps, set)));
        if let Some(place) = plainer.iter().position(|list| list == taps) {
            plainer.truncate(place);
            return plainer;
        }
        let present = in_the_order_of(taps, self.present);
        plainer.extend((0..taps.len()).map(|place| with_tap(taps, place, present[place])));
        plainer.retain(|list| list != taps && self.is_possible(list));
        plainer
    }

    /// What takes the draft from the present taps to these: other layers, another order, or both.
    pub fn changes_to(&self, taps: &[usize]) -> Vec<Change> {
        let layers = ascending(taps);
        let mut changes = Vec::new();
        if layers != self.present {
            changes.push(self.other_layers(&layers));
        }
        if layers != taps {
            let order = join(taps);
            let swaps = self
                .head
                .into_iter()
                .flat_map(|head| edits::ascending_blocks(self.draft, head, taps));
            changes.push(Change::new(
                format!("the taps in the order {order}"),
                format!(
                    "engines give taps in ascending order; the blocks of columns of `fc.weight` \
                     are for taps {order}, so put them in ascending order"
                ),
            ).in_weights(swaps));
        }
        changes
    }

    fn other_layers(&self, taps: &[usize]) -> Change {
        // Engines read different keys, so all that the config has must change, or else each gets its own.
        let lists = self.head.iter().flat_map(|head| &head.tap_lists);
        let mut keys: Vec<_> = lists.map(|list| (list.key, list.names_outputs)).collect();
        if keys.is_empty() && self.is_of_a_block() {
            keys.push(("dflash_config.target_layer_ids", true));
        } else if keys.is_empty() {
            keys.push((TapList::TOP, false));
            keys.extend(
                self.draft
                    .sizes
                    .is_root()
                    .then_some((TapList::NESTED, true)),
            );
        }
        let written = |(key, names_outputs): &(&'static str, bool)| {
            let ids = taps
                .iter()
                .map(|tap| *tap as i64 - i64::from(*names_outputs));
            (*key, json!(ids.collect::<Vec<_>>()))
        };
        let settings: Vec<_> = keys.iter().map(written).collect();
        let mut change = Change::in_config(self.draft, format!("taps {}", join(taps)), &settings);
        if let Some((key, _)) = keys.iter().find(|(_, names_outputs)| *names_outputs) {
            change.help += &format!("; `{key}` names layers' outputs, each one less than its tap");
        }
        change
    }

    fn usual(&self) -> Option<Vec<usize>> {
        let usual = self.head?.default_taps.on(self.layers).into_iter();
        let usual: Vec<usize> = usual.filter_map(|tap| tap.try_into().ok()).collect();
        self.is_possible(&usual).then(|| ascending(&usual))
    }

    fn is_possible(&self, taps: &[usize]) -> bool {
        // A block draft's config names outputs, and so may name the last layer's.
        let end = self.layers + usize::from(self.is_of_a_block());
        self.head.is_some()
            && taps.len() == self.present.len()
            && ascending(taps).is_sorted_by(|a, b| a < b)
            && taps
                .iter()
                .all(|tap| *tap < end || self.present.contains(tap))
    }
}

fn shifted(taps: &[usize], by: isize) -> Option<Vec<usize>> {
    taps.iter().map(|tap| tap.checked_add_signed(by)).collect()
}

fn ascending(taps: &[usize]) -> Vec<usize> {
    let mut ascending = taps.to_vec();
    ascending.sort_unstable();
    ascending
}

fn with_tap(taps: &[usize], place: usize, layer: usize) -> Vec<usize> {
    let mut list = taps.to_vec();
    list[place] = layer;
    list
}

/// `layers`, with their lowest where `model` has its lowest, and so on.
fn in_the_order_of(model: &[usize], layers: &[usize]) -> Vec<usize> {
    let layers = ascending(layers);
    let rank = |tap: &usize| model.iter().filter(|other| *other < tap).count();
    model.iter().map(|tap| layers[rank(tap)]).collect()
}

/// Every rotation, forwards and backwards, and every exchange of two: for three taps, every order.
fn orders(taps: &[usize]) -> Vec<Vec<usize>> {
    let mut orders = Vec::new();
    for mut order in [taps.iter().rev().copied().collect(), taps.to_vec()] {
        for _ in taps {
            orders.push(order.clone());
            order.rotate_left(1);
        }
    }
    for (first, second) in (0..taps.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
        orders.push(with_tap(
            &with_tap(taps, first, taps[second]),
            second,
            taps[first],
        ));
    }
    orders
}
