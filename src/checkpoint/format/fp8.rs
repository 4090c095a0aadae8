//! FP8 (E4M3) as transformers and FBGEMM write it, and the 4-bit experts that some models keep
//! beside it.

use serde::Deserialize;
use serde_json::Value;

use super::modelopt;
use super::packing::{
    BY_CHANNEL, BY_TENSOR, Block, End, Packing, Packings, SCALES, USUAL_FP8_BLOCK, by_group,
};
use crate::checkpoint::dtype::{Dtype, Precision};
use crate::checkpoint::json::Section;

/// DeepSeek V4's own name for a scale, and the one that transformers saves it under.
const V4_SCALES: [End; 2] = [".scale", "_scale_inv"];

pub fn packings(settings: &Section) -> Packings {
    let is_v4 = is_deepseek_v4(settings);
    let mut codes = ["fmt", "expert_dtype", "store_dtype"]
        .iter()
        .filter_map(|key| settings.text(key));
    let is_read =
        |name: &&str| name.contains("e4m3") || *name == "fp8" || (is_v4 && *name == "fp4");
    if let Some(name) = codes.find(|name| !is_read(name)) {
        return Err(name.to_owned());
    }
    let any_name = |block| Packing {
        scales: &SCALES,
        ..Packing::fp8(block)
    };
    Ok(match block_size(settings)? {
        None => vec![any_name(BY_TENSOR), any_name(BY_CHANNEL)],
        Some(block) if is_v4 => of_deepseek_v4(settings, block),
        Some(block) => vec![Packing::fp8_with_scale_inv(block)],
    })
}

pub fn of_fbgemm(_: &Section) -> Packings {
    Ok(vec![Packing::fp8(BY_CHANNEL)])
}

/// FP8 by block, with the routed experts in INT4.
pub fn of_w4afp8(settings: &Section) -> Packings {
    let dense = Packing::fp8_with_scale_inv(block_size(settings)?.unwrap_or(USUAL_FP8_BLOCK));
    let group = settings.get("group_size").map_or(Some(128), Value::as_i64);
    Ok(vec![dense, modelopt::signed_int4(by_group(group)?)])
}

fn block_size(settings: &Section) -> Result<Option<Block>, String> {
    let size = settings.get("weight_block_size").map(Block::deserialize);
    size.transpose()
        .map_err(|_| "no usable `weight_block_size`".to_owned())
}

fn is_deepseek_v4(settings: &Section) -> bool {
    let config = settings.root();
    matches!(
        config.text("model_type"),
        Some("deepseek_v4" | "deepseek_ref")
    ) || config.text("expert_dtype") == Some("fp4")
}

/// Its experts are in FP8 like the rest, or in MXFP4 stored as signed bytes. NVIDIA's copies have
/// some in NVFP4.
fn of_deepseek_v4(settings: &Section, block: Block) -> Vec<Packing> {
    let fp8 = Packing {
        scales: &V4_SCALES,
        has_exponents: true,
        ..Packing::fp8(block)
    };
    let fp4 = Packing {
        dtype: Dtype::I8,
        precision: Precision::E2m1,
        block: Packing::mxfp4().block,
        ..fp8
    };
    let algorithm = settings.text("moe_quant_algo");
    let is_nvfp4 = algorithm.is_some_and(|name| name.eq_ignore_ascii_case("NVFP4"));
    let nvfp4 = is_nvfp4.then(|| modelopt::nvfp4(modelopt::NVFP4_BLOCK));
    [fp8, fp4].into_iter().chain(nvfp4).collect()
}
