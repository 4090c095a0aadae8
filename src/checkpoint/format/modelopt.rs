//! NVIDIA ModelOpt's NVFP4 and FP8, alone or mixed.

use serde_json::Value;

use super::packing::{
    BY_CHANNEL, BY_TENSOR, Block, GlobalScale, Packing, Packings, SCALES, USUAL_FP8_BLOCK, by_group,
};
use crate::checkpoint::dtype::{Dtype, Precision};
use crate::checkpoint::json::Section;

pub const NVFP4_BLOCK: Block = [1, 16];

pub fn packings(settings: &Section) -> Packings {
    // With none, it is for the KV cache alone.
    let Some(algorithm) = settings.text("quant_algo") else {
        return Ok(Vec::new());
    };
    if !algorithm.eq_ignore_ascii_case("MIXED_PRECISION") {
        // In config.json the size is only among keys that are modelled on compressed-tensors'.
        let groups = settings.get("config_groups");
        let in_groups = groups.and_then(|all| all.pointer("/group_0/weights/group_size"));
        let group_size = settings.get("group_size").or(in_groups);
        return Ok(vec![packing(algorithm, group_size)?]);
    }
    let layers = settings.get("quantized_layers").and_then(Value::as_object);
    let of_a_layer = |layer: &Value| {
        let algorithm = layer["quant_algo"].as_str().unwrap_or("no `quant_algo`");
        packing(algorithm, layer.get("group_size"))
    };
    let layers = layers.ok_or("no `quantized_layers`")?;
    layers.values().map(of_a_layer).collect()
}

fn packing(algorithm: &str, group_size: Option<&Value>) -> Result<Packing, String> {
    let size = group_size.and_then(Value::as_i64);
    let group = |usual| size.map_or(Ok(usual), |_| by_group(size));
    Ok(match &*algorithm.to_uppercase() {
        "FP8" => Packing::fp8(BY_TENSOR),
        "FP8_PER_CHANNEL_PER_TOKEN" => Packing::fp8(BY_CHANNEL),
        "FP8_PB_WO" | "FP8_BLOCK_SCALES" => Packing {
            scales: &SCALES,
            ..Packing::fp8(USUAL_FP8_BLOCK)
        },
        "NVFP4" | "W4A16_NVFP4" => nvfp4(group(NVFP4_BLOCK)?),
        "W4A8_AWQ" => signed_int4(group([1, 128])?),
        _ => return Err(algorithm.to_owned()),
    })
}

pub fn nvfp4(block: Block) -> Packing {
    Packing {
        global_scale: Some(GlobalScale {
            ends: &["_scale_2", "_weight_scale_2"],
            divides: false,
        }),
        ..Packing::new(Dtype::U8, Precision::E2m1, block)
    }
}

/// The experts of a W4AFP8 checkpoint.
pub fn signed_int4(block: Block) -> Packing {
    Packing {
        is_signed: true,
        scales: &["_scale_inv"],
        ..Packing::new(Dtype::I8, Precision::U4, block)
    }
}
