//! Which model runner vLLM gives a pair.

use super::{flags, releases};
use crate::checkpoint::block::Variant;
use crate::engine::{Models, Release};

pub fn is_v2(release: &Release, models: Models) -> bool {
    let target = models.target;
    let class = models.target_class();
    let is_llama = ["LlamaForCausalLM", "MistralForCausalLM"].contains(&class);
    let is_qwen3 = class == "Qwen3ForCausalLM";
    let sparse_keys = [
        "num_experts",
        "n_routed_experts",
        "num_local_experts",
        "moe_num_experts",
        "linear_num_key_heads",
    ];
    let is_dense = sparse_keys
        .iter()
        .all(|key| target.sizes.index(key).unwrap_or(0) == 0);
    let by_default = release.has(if !models.draft.is_head() {
        releases::V2_FOR_DRAFT_MODEL
    } else if is_qwen3 && !target.quantised {
        releases::V2_FOR_PLAIN_QWEN3
    } else if is_llama && !target.quantised {
        releases::V2_FOR_PLAIN_LLAMA
    } else if is_qwen3 || is_llama {
        releases::V2_FOR_QUANTISED_LLAMA
    } else if is_dense {
        releases::V2_FOR_DENSE
    } else {
        releases::V2_FOR_ALL
    });
    let choice = release.flags.switch("VLLM_USE_V2_MODEL_RUNNER");
    let needs_v1 = flags::is_on(&release.flags, flags::PARALLEL) && models.draft.dflash().is_none();
    release.has(releases::V2_ONLY)
        || choice
            .or(for_a_block(release, models))
            .unwrap_or(by_default && !needs_v1)
}

/// Where a block draft leaves only one runner that can take it.
fn for_a_block(release: &Release, models: Models) -> Option<bool> {
    let draft = models.draft.dflash()?;
    let sliding = draft.keys.typed_as_sliding(models.draft.layers);
    let is_mixed = sliding.contains(&true) && sliding.contains(&false);
    let needs_v2 = matches!(
        draft.variant,
        Variant::Dspark | Variant::Dflash2 | Variant::Xpress
    ) || (is_mixed && release.has(releases::V2_FOR_MIXED_LAYERS));
    if release.has(releases::V2_FOR_DFLASH) {
        needs_v2.then_some(true)
    } else {
        Some(false)
    }
}
