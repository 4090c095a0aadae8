//! Holds a module's tensors to one packing.

use super::module::Module;
use super::packing::{BLOCKS, End, Packing, SCALES, named};
use super::part::{Order, Part, word_bytes};
use super::shape::{Shape, Tiling, is_alike};
use super::storage::{Obstacle, Scaling, Storage};
use crate::checkpoint::conversion::Conversion;
use crate::checkpoint::dtype::{Dtype, Precision};
use crate::checkpoint::tensors::TensorInfo;
use crate::finding::Code;

/// A module whose codes have the name, the type and the shape that a packing calls for.
pub struct Packed<'a> {
    module: Module<'a>,
    packing: &'a Packing,
    codes: Part,
    shape: Shape,
}

impl<'a> Packed<'a> {
    /// `wanted` is its shape by output, if a config gives one: codes may be padded to whole words.
    pub fn new(
        module: Module<'a>,
        packing: &'a Packing,
        order: Order,
        wanted: Option<&[usize]>,
    ) -> Option<Self> {
        let info = module.get(packing.codes)?;
        let name = module.name;
        let is_fused = name.ends_with("_proj");
        // GPTQModel packs an embedding the other way round.
        let is_turned = name.contains("embed") && order != Order::ByOutput;
        if info.dtype != packing.dtype || info.bytes.is_empty() || is_turned {
            return None;
        }
        let (experts, stored) = match (&info.shape[..], packing.codes == BLOCKS) {
            (&[down, across], false) if name.ends_with(".weight") => (None, [down, across]),
            (&[experts, down, across], false) if is_fused => (Some(experts), [down, across]),
            (&[experts, down, blocks, bytes], true) => (Some(experts), [down, blocks * bytes]),
            _ => return None,
        };
        let bits = packing.precision.bits();
        let per_word = 8 * word_bytes(info.dtype) / bits;
        let size = match wanted {
            Some([leading @ .., rows, columns]) if leading == experts.as_slice() => {
                [*rows, *columns]
            }
            Some(_) => return None,
            None => likely_size(order, stored, per_word, packing.block[1]),
        };
        (order.shape(size, per_word) == stored).then(|| Self {
            module,
            packing,
            codes: Part {
                bits,
                ..Part::new(info, order, size)
            },
            shape: Shape {
                experts,
                rows: size[0],
                columns: size[1],
                has_halves: name.ends_with("gate_up_proj") && size[0].is_multiple_of(2),
            },
        })
    }

    pub fn storage(&self) -> Result<Storage, Obstacle> {
        let packing = self.packing;
        let scale = self.module.first(packing.scales);
        let global = packing.global_scale.map(|own| own.ends);
        let global = global.map(|ends| self.module.first(ends).unwrap_or(ends[0]));
        let others = [
            Some(packing.codes),
            scale,
            global,
            packing.zero_points.map(|own| own.end),
            packing.group_index.map(|(end, _)| end),
            packing.spare,
        ];
        // With the scale missing, one under another format's name is no cause for doubt.
        let misnamed = SCALES.into_iter().filter(|_| scale.is_none());
        let known = Vec::from_iter(others.into_iter().flatten().chain(misnamed));
        self.module.has_only(&known)?;

        let (name, info) = self.required("scale", scale.unwrap_or(packing.scales[0]))?;
        let precision = self.precision_of(&name, info)?;
        let (tiling, order) = self.tiling(&name, info)?;
        let scaling = Scaling {
            part: Part::new(info, order, tiling.size),
            precision,
            grid: tiling.grid,
            global: global.map(|end| self.global_scale(end)).transpose()?,
            zero_points: self.zero_points(&tiling)?,
            group_index: self.group_index()?,
            is_signed: packing.is_signed,
        };
        Ok(Storage {
            conversion: Conversion::NONE,
            values: self.codes,
            precision: packing.precision,
            experts: self.shape.experts,
            scales: Some(scaling),
        })
    }

    fn required(&self, what: &str, end: End) -> Result<(String, &'a TensorInfo), Obstacle> {
        let weight = self.module.name;
        let name = named(weight, end);
        let Some(info) = self.module.get(end) else {
            let cause =
                format!("no {what} for `{weight}`, which is quantised: `{name}` is missing");
            return Err(Obstacle::fault(Code::TensorDtype, &name, cause));
        };
        Ok((name, info))
    }

    fn precision_of(&self, name: &str, info: &TensorInfo) -> Result<Precision, Obstacle> {
        let cause = || format!("the scale `{name}` stored as {}", info.dtype);
        let is_nvfp4 = self.packing.global_scale.is_some();
        match (info.dtype, info.dtype.precision()) {
            (Dtype::F8_E8M0, _) => Ok(Precision::E8m0),
            (Dtype::U8, _) if self.packing.has_exponents => Ok(Precision::E8m0),
            (dtype, Some(precision)) if dtype.is_float() || is_nvfp4 => Ok(precision),
            // Some loaders read bytes as exponents, or as FP8.
            (Dtype::U8 | Dtype::F64 | Dtype::F8_E4M3, _) => Err(Obstacle::unsupported(cause())),
            _ => Err(Obstacle::fault(Code::TensorDtype, name, cause())),
        }
    }

    /// The one that has scales of this shape, and their order.
    fn tiling(&self, name: &str, info: &TensorInfo) -> Result<(Tiling, Order), Obstacle> {
        let order = match self.codes.order {
            Order::ByOutput => Order::ByOutput,
            _ => Order::ByInput,
        };
        let tilings = self.shape.tilings(self.packing.block);
        let usual = tilings[0].shape(order, 1);
        let fits = |tiling: &Tiling, order| is_alike(&info.shape, &tiling.shape(order, 1));
        // A single column of scales lies alike in either order.
        let mut fitting = tilings
            .into_iter()
            .filter(|own| fits(own, order) || (own.size[1] == 1 && fits(own, Order::ByOutput)));
        let found = format!("the scale `{name}` of shape {:?}", info.shape);
        match fitting.next() {
            Some(first) if fitting.all(|other| other.grid == first.grid) => Ok((first, order)),
            Some(_) => Err(Obstacle::unsupported(format!(
                "{found}, which can be read in two ways"
            ))),
            None => Err(misshapen(name, &found, &usual)),
        }
    }

    fn global_scale(&self, end: End) -> Result<(Part, bool), Obstacle> {
        let (name, info) = self.required("global scale", end)?;
        let count = info.shape.iter().product();
        let is_float = info.dtype.is_float() && info.dtype.precision().is_some();
        if !is_float || (count != 1 && Some(count) != self.shape.experts) {
            let cause = format!(
                "the global scale `{name}` as {} {:?}",
                info.dtype, info.shape
            );
            return Err(Obstacle::unsupported(cause));
        }
        let divides = self.packing.global_scale.is_some_and(|own| own.divides);
        Ok((Part::new(info, Order::ByOutput, [count, 1]), divides))
    }

    fn zero_points(&self, tiling: &Tiling) -> Result<Option<(Part, bool)>, Obstacle> {
        let own = self.packing.zero_points;
        let Some(own) = own.filter(|own| own.is_required || self.module.get(own.end).is_some())
        else {
            return Ok(None);
        };
        let (name, info) = self.required("zero points", own.end)?;
        if info.dtype != self.packing.dtype {
            let cause = format!("the zero points `{name}` stored as {}", info.dtype);
            return Err(Obstacle::unsupported(cause));
        }
        let part = Part {
            bits: self.codes.bits,
            ..Part::new(info, own.order, tiling.size)
        };
        let wanted = tiling.shape(own.order, part.per_word());
        if !is_alike(&info.shape, &wanted) {
            let found = format!("the zero points `{name}` of shape {:?}", info.shape);
            return Err(misshapen(&name, &found, &wanted));
        }
        Ok(Some((part, own.is_less_one)))
    }

    fn group_index(&self) -> Result<Option<Part>, Obstacle> {
        let Some((end, is_required)) = self.packing.group_index else {
            return Ok(None);
        };
        let name = named(self.module.name, end);
        let columns = self.shape.columns;
        match self.module.get(end) {
            Some(info) if info.dtype == Dtype::I32 && info.shape == [columns] => {
                Ok(Some(Part::new(info, Order::ByOutput, [1, columns])))
            }
            None if !is_required || self.packing.block[1] >= columns => Ok(None),
            _ => Err(Obstacle::unsupported(format!(
                "no `{name}` with the group of each of {columns} inputs"
            ))),
        }
    }
}

/// Where the last word of a row holds the end of a group, the rest of it is taken for padding.
fn likely_size(order: Order, stored: [usize; 2], per_word: usize, group: usize) -> [usize; 2] {
    let [rows, columns] = order.size(stored, per_word);
    let in_groups = [rows, columns / group * group];
    if order.shape(in_groups, per_word) == stored {
        in_groups
    } else {
        [rows, columns]
    }
}

fn misshapen(name: &str, found: &str, wanted: &[usize]) -> Obstacle {
    let cause = format!("{found}, but its config calls for {wanted:?}");
    Obstacle::fault(Code::TensorShape, name, cause)
}
