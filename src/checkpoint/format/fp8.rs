//! FP8 (E4M3) codes, with a scale for each block, each output channel or the whole tensor, as
//! transformers, FBGEMM, compressed-tensors and ModelOpt write them.

use serde::Deserialize;
use serde_json::Value;

use super::grid::Grid;
use super::module::Module;
use super::storage::{Obstacle, ScaleTensor, Storage};
use crate::checkpoint::dtype::{Dtype, Precision};
use crate::checkpoint::quantisation::Quantisation;
use crate::checkpoint::tensors::TensorInfo;
use crate::finding::Code;

/// The rows and columns that share a scale.
type Block = [usize; 2];

const BY_TENSOR: Block = [usize::MAX, usize::MAX];
const BY_CHANNEL: Block = [1, usize::MAX];
/// What a scale adds to its weight's name. Despite its name, `_scale_inv` multiplies like the rest.
const SUFFIXES: [&str; 3] = ["_scale_inv", "_scale", "_weight_scale"];
/// These may be scaled part by part or row by row, whatever the config says of other modules.
const IRREGULAR: [&str; 3] = ["embed", "qkv_proj.", "gate_up_proj."];

/// What a config allows.
struct Scheme {
    suffixes: &'static [&'static str],
    blocks: Vec<Block>,
}

/// The `weights` of one of compressed-tensors' `config_groups`.
#[derive(Deserialize)]
struct GroupWeights {
    r#type: String,
    num_bits: u8,
    symmetric: Option<bool>,
    strategy: String,
    block_structure: Option<Block>,
}

pub fn covers(quantisation: &Quantisation) -> bool {
    Scheme::of(quantisation).is_some()
}

pub fn storage<'a>(module: &Module<'a, '_>) -> Option<Result<Storage<'a>, Obstacle>> {
    let values = module.info().filter(|info| info.dtype == Dtype::F8_E4M3)?;
    let scheme = Scheme::of(module.quantisation?)?;
    let shape = Shape::of(module.name, values)?;
    let scales = scheme.scales(module, shape).map_err(|obstacle| {
        if IRREGULAR.iter().any(|part| module.name.contains(part)) {
            Obstacle::unsupported(obstacle.cause)
        } else {
            obstacle
        }
    });
    Some(scales.map(|scales| Storage {
        values,
        precision: Precision::E4m3,
        scales: Some(scales),
    }))
}

impl Scheme {
    fn of(quantisation: &Quantisation) -> Option<Self> {
        let settings = quantisation.settings()?;
        let (suffixes, blocks) = match &*quantisation.scheme {
            "fp8" => {
                let mut codes = ["fmt", "expert_dtype", "store_dtype"]
                    .iter()
                    .filter_map(|key| settings.text(key));
                if codes.any(|name| !name.contains("e4m3") && name != "fp8") {
                    return None;
                }
                match settings.get("weight_block_size") {
                    Some(size) => (&SUFFIXES[..1], vec![Block::deserialize(size).ok()?]),
                    None => (&SUFFIXES[..], vec![BY_TENSOR, BY_CHANNEL]),
                }
            }
            "fbgemm_fp8" => (&SUFFIXES[1..], vec![BY_CHANNEL]),
            "compressed-tensors" => {
                let groups = settings.get("config_groups")?.as_object()?.values();
                let weights = groups
                    .map(|group| &group["weights"])
                    .filter(|weights| !weights.is_null());
                (
                    &SUFFIXES[1..],
                    weights.map(block_of_group).collect::<Option<_>>()?,
                )
            }
            "modelopt" => match &*settings.text("quant_algo")?.to_uppercase() {
                "FP8" => (&SUFFIXES[1..], vec![BY_TENSOR]),
                "FP8_PER_CHANNEL_PER_TOKEN" => (&SUFFIXES[1..], vec![BY_CHANNEL]),
                "FP8_PB_WO" => (&SUFFIXES[1..], vec![[128, 128]]),
                _ => return None,
            },
            _ => return None,
        };
        let is_usable = !blocks.is_empty() && !blocks.as_flattened().contains(&0);
        is_usable.then_some(Self { suffixes, blocks })
    }

    fn scales<'a>(
        &self,
        module: &Module<'a, '_>,
        shape: Shape,
    ) -> Result<ScaleTensor<'a>, Obstacle> {
        let weight = module.name;
        let Some((suffix, info)) = self
            .suffixes
            .iter()
            .find_map(|suffix| Some((*suffix, module.tensors.get(&format!("{weight}{suffix}"))?)))
        else {
            module.has_only(&SUFFIXES)?;
            let name = format!("{weight}{}", self.suffixes[0]);
            let cause = format!("no scale for `{weight}`, which is FP8: `{name}` is missing");
            return Err(Obstacle::fault(Code::TensorDtype, &name, cause));
        };
        module.has_only(&[suffix])?;
        let name = format!("{weight}{suffix}");
        if !ScaleTensor::can_decode(info.dtype) {
            let cause = format!("the scale `{name}` stored as {}", info.dtype);
            return Err(match info.dtype {
                // Some loaders read bytes as exponents.
                Dtype::U8 | Dtype::F64 => Obstacle::unsupported(cause),
                _ => Obstacle::fault(Code::TensorDtype, &name, cause),
            });
        }
        let grid = self.grid(shape, &name, &info.shape)?;
        Ok(ScaleTensor { info, grid })
    }

    /// The one grid that has scales of the `stored` shape.
    fn grid(&self, shape: Shape, name: &str, stored: &[usize]) -> Result<Grid, Obstacle> {
        let allowed: Vec<_> = self
            .blocks
            .iter()
            .flat_map(|block| shape.grids(*block))
            .collect();
        let mut fitting = allowed
            .iter()
            .filter(|(_, wanted)| is_alike(stored, wanted));
        let found = format!("the scale `{name}` of shape {stored:?}");
        match fitting.next() {
            Some((grid, _)) if fitting.all(|(other, _)| other == grid) => Ok(*grid),
            Some(_) => Err(Obstacle::unsupported(format!(
                "{found}, which can be read in two ways"
            ))),
            // Some families store their experts transposed.
            None if shape
                .experts
                .is_some_and(|count| stored == [count, 1, shape.columns]) =>
            {
                Err(Obstacle::unsupported(format!("{found}, which is by input")))
            }
            None => {
                let cause = format!("{found}, but its config calls for {:?}", allowed[0].1);
                Err(Obstacle::fault(Code::TensorShape, name, cause))
            }
        }
    }
}

fn block_of_group(weights: &Value) -> Option<Block> {
    let weights = GroupWeights::deserialize(weights).ok()?;
    if weights.r#type != "float" || weights.num_bits != 8 || weights.symmetric == Some(false) {
        return None;
    }
    match &*weights.strategy {
        "tensor" => Some(BY_TENSOR),
        "channel" => Some(BY_CHANNEL),
        "block" => weights.block_structure,
        _ => None,
    }
}

/// Of a weight.
#[derive(Clone, Copy)]
struct Shape {
    experts: Option<usize>,
    rows: usize,
    columns: usize,
    /// Whether each expert's rows are its gate projection and then its up projection.
    has_halves: bool,
}

impl Shape {
    fn of(name: &str, info: &TensorInfo) -> Option<Self> {
        let (experts, rows, columns) = match info.shape[..] {
            [rows, columns] if name.ends_with(".weight") => (None, rows, columns),
            [experts, rows, columns] if name.ends_with("_proj") => (Some(experts), rows, columns),
            _ => return None,
        };
        (!info.shape.contains(&0)).then_some(Self {
            experts,
            rows,
            columns,
            has_halves: name.ends_with("gate_up_proj") && rows.is_multiple_of(2),
        })
    }

    /// Each way to lay `block` over the weight, with the shape of the scales.
    fn grids(self, block: Block) -> Vec<(Grid, Vec<usize>)> {
        let in_sections = |sections: usize| {
            let grid = Grid::new(self.rows / sections, self.columns, block);
            let scales = self
                .experts
                .into_iter()
                .chain([sections * grid.down(), grid.across]);
            (grid, scales.collect())
        };
        let mut grids = vec![in_sections(1)];
        // Halves that were quantised before they were fused have blocks of their own.
        if self.has_halves && !(self.rows / 2).is_multiple_of(block[0]) {
            grids.push(in_sections(2));
        }
        if let Some(experts) = self.experts.filter(|_| block == BY_TENSOR) {
            grids.push((Grid::new(experts * self.rows, self.columns, block), vec![1]));
        }
        grids
    }
}

/// Writers differ in the axes of one that they add at the end, and ModelOpt puts one after each axis.
fn is_alike(stored: &[usize], wanted: &[usize]) -> bool {
    let length = |shape: &[usize]| {
        shape
            .iter()
            .rposition(|size| *size != 1)
            .map_or(0, |last| last + 1)
    };
    stored[..length(stored)] == wanted[..length(wanted)]
        || matches!(*stored, [down, 1, across, 1] if wanted == [down, across])
}
