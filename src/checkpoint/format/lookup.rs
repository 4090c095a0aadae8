//! Finds how each weight of a checkpoint is stored.

use super::ggml::Repacking;
use super::module::Module;
use super::packed::Packed;
use super::packing::{BLOCKS, End, Packing, named};
use super::part::{Order, Part};
use super::storage::{Obstacle, Storage};
use crate::checkpoint::dtype::{Dtype, Precision};
use crate::checkpoint::spec::Expected;
use crate::checkpoint::tensors::{TensorInfo, Tensors};

/// The ends that codes have where they do not keep their weight's name.
const RENAMED: [End; 3] = [".qweight", "_packed", BLOCKS];
/// These may be scaled part by part or row by row, whatever the config says of other modules.
const IRREGULAR: [&str; 3] = ["embed", "qkv_proj.", "gate_up_proj."];

/// A checkpoint's tensors, and what says how to read them.
#[derive(Clone, Copy)]
pub struct Formats<'a> {
    pub tensors: &'a Tensors,
    /// Absent if no quantisation is declared.
    pub packings: Option<&'a [Packing]>,
}

impl Formats<'_> {
    /// How the weight is stored that a checkpoint in floating point would call `name`.
    pub fn storage(self, name: &str) -> Result<Storage, Obstacle> {
        // Some families store their experts by input.
        let is_fused = name.ends_with("_proj");
        let orders = [Order::ByOutput, Order::ByInput];
        self.find(name, &orders[..=usize::from(is_fused)], None)
    }

    /// The same for a weight that a config calls for. It is absent only if it may be.
    pub fn expected(self, weight: &Expected) -> Result<Option<Storage>, Obstacle> {
        if !weight.required && !self.tensors.has_weight(&weight.name) {
            return Ok(None);
        }
        if let Some(table) = self.table(weight) {
            return Ok(Some(table));
        }
        let order = if weight.is_by_input {
            Order::ByInput
        } else {
            Order::ByOutput
        };
        self.find(&weight.name, &[order], Some(weight)).map(Some)
    }

    /// Of a weight in any form. Of a packed one it is `usual`, if the codes allow that.
    pub fn shape(self, name: &str, usual: &[usize]) -> Option<Vec<usize>> {
        match self.tensors.get(name) {
            Some(info) if info.dtype.precision().is_some() || info.dtype.needs_no_scales() => {
                Some(info.shape.clone())
            }
            _ if self.holds(name, usual) => Some(usual.to_vec()),
            _ => Some(self.storage(name).ok()?.shape()),
        }
    }

    /// Whole numbers that stand for themselves, as one row.
    fn table(self, table: &Expected) -> Option<Storage> {
        let info = self.tensors.get(&table.name)?;
        let is_whole = matches!(info.dtype, Dtype::I32 | Dtype::I64);
        (table.holds_token_ids && is_whole && info.shape == table.shape()).then(|| Storage {
            values: Part::new(info, Order::ByOutput, [1, info.shape.iter().product()]),
            precision: Precision::F32,
            experts: None,
            scales: None,
            conversion: info.conversion,
        })
    }

    fn holds(self, name: &str, shape: &[usize]) -> bool {
        !self
            .candidates(name, &[Order::ByOutput], Some(shape))
            .is_empty()
    }

    fn find(
        self,
        name: &str,
        orders: &[Order],
        weight: Option<&Expected>,
    ) -> Result<Storage, Obstacle> {
        let absent = || {
            let shape = weight.map(|own| format!(" of shape {:?}", own.shape()));
            Obstacle::unsupported(format!("no `{name}`{}", shape.unwrap_or_default()))
        };
        if let Some(info) = self
            .tensors
            .get(name)
            .filter(|own| own.dtype.needs_no_scales())
        {
            if weight.is_some_and(|weight| weight.shape() != info.shape) {
                return Err(absent());
            }
            return self.self_contained(name, info, orders[0]);
        }
        let wanted = weight.map(Expected::shape_by_output);
        let candidates = self.candidates(name, orders, wanted.as_deref());
        let mut packings = self.packings.into_iter().flatten();
        match self.tensors.codes(name) {
            _ if !candidates.is_empty() => choose(name, &candidates),
            Some(codes) if packings.all(|own| own.dtype != codes.dtype) => {
                Err(Obstacle::unsupported(format!("{} weights", codes.dtype)))
            }
            _ => Err(absent()),
        }
    }

    fn self_contained(
        self,
        name: &str,
        info: &TensorInfo,
        order: Order,
    ) -> Result<Storage, Obstacle> {
        let precision = match info.dtype {
            Dtype::Blocks(blocks) => Repacking::of(blocks).map(|own| own.codes),
            dtype => dtype.precision(),
        };
        let precision = precision.filter(|_| !info.bytes.is_empty());
        let unread = || Obstacle::unsupported(format!("{} weights", info.dtype));
        let precision = precision.ok_or_else(unread)?;
        if self.packings.is_some() {
            let tensors = self.tensors;
            Module { name, tensors }.has_only(&[""])?;
        }
        let (experts, stored) = match info.shape[..] {
            [experts, down, across] if order == Order::ByInput || name.contains(".experts.") => {
                (Some(experts), [down, across])
            }
            [ref leading @ .., across] => (None, [leading.iter().product(), across]),
            [] => (None, [1, 1]),
        };
        Ok(Storage {
            values: Part::new(info, order, order.size(stored, 1)),
            precision,
            experts,
            scales: None,
            conversion: info.conversion,
        })
    }

    /// `orders` are those in which the weight's floats may have lain.
    fn candidates<'m>(
        &'m self,
        name: &'m str,
        orders: &[Order],
        wanted: Option<&[usize]>,
    ) -> Vec<Packed<'m>> {
        let tensors = self.tensors;
        let module = Module { name, tensors };
        let mut candidates = Vec::new();
        for packing in self.packings.into_iter().flatten() {
            let own = packing.order.as_ref().map_or(orders, std::slice::from_ref);
            let each = own
                .iter()
                .map(|order| Packed::new(module, packing, *order, wanted));
            candidates.extend(each.flatten());
        }
        candidates
    }
}

/// The tensors decide among the packings that a config allows, since engines match its lists of
/// modules in ways of their own. A module is at fault only if it is so under each.
fn choose(name: &str, candidates: &[Packed]) -> Result<Storage, Obstacle> {
    let mut found = Vec::new();
    let mut obstacles = Vec::new();
    for candidate in candidates {
        match candidate.storage() {
            Ok(storage) => found.push(storage),
            Err(obstacle) => obstacles.push(obstacle),
        }
    }
    found.dedup();
    if let [storage] = found[..] {
        return Ok(storage);
    }
    if !found.is_empty() {
        let cause = format!("`{name}`, which can be read in two ways");
        return Err(Obstacle::unsupported(cause));
    }
    let doubt = obstacles.iter().position(|own| own.fault.is_none());
    let mut obstacle = obstacles.swap_remove(doubt.unwrap_or(0));
    obstacle
        .fault
        .take_if(|_| IRREGULAR.iter().any(|part| name.contains(part)));
    Err(obstacle)
}

impl Tensors {
    /// Whether the weight called `name` is there, in any form.
    pub fn has_weight(&self, name: &str) -> bool {
        self.codes(name).is_some()
    }

    /// What stands for the weight called `name` once it is packed under another.
    pub fn packed(&self, name: &str) -> Option<&TensorInfo> {
        let module = Module {
            name,
            tensors: self,
        };
        self.get(&named(name, module.first(&RENAMED)?))
    }

    fn codes(&self, name: &str) -> Option<&TensorInfo> {
        self.get(name).or_else(|| self.packed(name))
    }

    /// The name in floating point of each tensor that may hold codes.
    pub fn coded_weights(&self) -> impl Iterator<Item = String> {
        let coded = self
            .by_name
            .iter()
            .filter(|(_, own)| !own.dtype.needs_no_scales());
        coded.filter_map(|(name, _)| {
            let weight = match name.strip_suffix(RENAMED[0]) {
                Some(module) => format!("{module}.weight"),
                None => {
                    let stem = RENAMED.iter().find_map(|end| name.strip_suffix(end));
                    stem.unwrap_or(name).to_owned()
                }
            };
            (weight.ends_with(".weight") || weight.ends_with("_proj")).then_some(weight)
        })
    }
}
