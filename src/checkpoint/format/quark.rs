//! AMD Quark's MXFP4 and FP8.

use serde::Deserialize;
use serde_json::Value;

use super::packing::{BY_CHANNEL, BY_TENSOR, Block, Packing, Packings, SCALES};
use crate::checkpoint::json::Section;

#[derive(Deserialize)]
struct Weight {
    dtype: String,
    qscheme: String,
    ch_axis: Option<i64>,
    group_size: Option<i64>,
    block_size: Option<Block>,
    scale_format: Option<String>,
}

pub fn packings(settings: &Section) -> Packings {
    let by_layer = ["layer_quant_config", "layer_type_quant_config"]
        .iter()
        .filter_map(|key| settings.get(key)?.as_object())
        .flat_map(|all| all.values());
    let all = settings
        .get("global_quant_config")
        .into_iter()
        .chain(by_layer);
    let weights = all.map(|own| &own["weight"]).filter(|own| !own.is_null());
    weights.map(packing).collect()
}

fn packing(weight: &Value) -> Result<Packing, String> {
    let weight = Weight::deserialize(weight).map_err(|_| "no usable `weight`")?;
    let is_mx = weight.group_size == Some(32) && weight.scale_format.as_deref() == Some("e8m0");
    match (&*weight.dtype, &*weight.qscheme, weight.block_size) {
        ("fp4", "per_group", _) if is_mx => Ok(Packing::mxfp4()),
        ("fp8_e4m3", "per_tensor", _) => Ok(Packing::fp8(BY_TENSOR)),
        ("fp8_e4m3", "per_channel", _) if weight.ch_axis == Some(0) => Ok(Packing::fp8(BY_CHANNEL)),
        ("fp8_e4m3", "per_block", Some(block)) => Ok(Packing {
            scales: &SCALES,
            ..Packing::fp8(block)
        }),
        (dtype, scheme, _) => Err(format!("{dtype} {scheme}")),
    }
}
