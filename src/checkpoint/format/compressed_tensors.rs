//! compressed-tensors: FP8, NVFP4, MXFP4, and INT4 and INT8, packed or not.

use serde::Deserialize;
use serde_json::Value;

use super::packing::{
    BY_CHANNEL, BY_TENSOR, Block, GlobalScale, Packing, Packings, ZeroPoints, by_group, integers,
    refuse,
};
use super::part::Order;
use crate::checkpoint::dtype::{Dtype, Precision};
use crate::checkpoint::json::Section;

/// The `weights` of one of the `config_groups`.
#[derive(Deserialize)]
struct Weights {
    r#type: Option<String>,
    num_bits: Option<u64>,
    symmetric: Option<bool>,
    strategy: Option<String>,
    group_size: Option<i64>,
    block_structure: Option<Block>,
    #[serde(default)]
    actorder: Value,
}

pub fn packings(settings: &Section) -> Packings {
    if let Some(format @ "marlin-24") = settings.text("format") {
        return Err(format.to_owned());
    }
    refuse(settings, &["sparsity_config"])?;
    let groups = settings.get("config_groups").and_then(Value::as_object);
    let mut packings = Vec::new();
    for group in groups.into_iter().flat_map(|all| all.values()) {
        let weights = Option::<Weights>::deserialize(&group["weights"]);
        if let Some(weights) = weights.map_err(|_| "no usable `weights`")? {
            packings.extend(weights.packings()?);
        }
    }
    Ok(packings)
}

impl Weights {
    fn packings(&self) -> Packings {
        let block = self.block()?;
        let bits = self.num_bits.unwrap_or(8);
        if self.r#type.as_deref().is_none_or(|name| name == "int") {
            return Ok(self.integers(integers(Some(bits))?, block).into());
        }
        let packing = match (bits, self.strategy.as_deref()) {
            _ if self.symmetric == Some(false) => return Err("floats with zero points".to_owned()),
            (8, Some("group" | "tensor_group")) => return Err("FP8 by group".to_owned()),
            (8, _) => Packing::fp8(block),
            (4, Some("tensor_group")) => Packing {
                codes: "_packed",
                global_scale: Some(GlobalScale {
                    ends: &["_global_scale"],
                    divides: true,
                }),
                ..Packing::new(Dtype::U8, Precision::E2m1, block)
            },
            (4, _) => Packing {
                codes: "_packed",
                block,
                ..Packing::mxfp4()
            },
            _ => return Err(format!("floats of {bits} bits")),
        };
        Ok(vec![packing])
    }

    fn block(&self) -> Result<Block, String> {
        match self.strategy.as_deref() {
            None if self.group_size.is_none() => Ok(BY_TENSOR),
            None | Some("group" | "tensor_group") => by_group(self.group_size),
            Some("tensor") => Ok(BY_TENSOR),
            Some("channel") => Ok(BY_CHANNEL),
            Some("block") => self.block_structure.ok_or("no `block_structure`".into()),
            Some(other) => Err(other.to_owned()),
        }
    }

    /// As `pack-quantized` stores them, and as `int-quantized` does, one to a byte.
    fn integers(&self, precision: Precision, block: Block) -> [Packing; 2] {
        let is_asymmetric = self.symmetric == Some(false);
        let zero_points = |order| {
            is_asymmetric.then_some(ZeroPoints {
                end: "_zero_point",
                order,
                is_less_one: false,
                is_required: true,
            })
        };
        let is_reordered = self.actorder == true || self.actorder == "group";
        let group_index = Some(("_g_idx", is_reordered));
        let packed = Packing {
            codes: "_packed",
            zero_points: zero_points(Order::OutputsDown),
            group_index,
            spare: Some("_shape"),
            ..Packing::new(Dtype::I32, precision, block)
        };
        // The kernels take zero points only for codes with no sign.
        let in_bytes = if is_asymmetric {
            Precision::U8
        } else {
            Precision::I8
        };
        let plain = Packing {
            is_signed: is_asymmetric,
            zero_points: zero_points(Order::ByOutput),
            group_index,
            ..Packing::new(Dtype::I8, in_bytes, block)
        };
        [packed, plain]
    }
}
