//! Which model runner vLLM gives a pair: `use_v2_model_runner` in vllm/config/vllm.py.

use super::flags::{self, PREFILL_CONTEXT};
use super::releases::{self, v};
use crate::checkpoint::block::Variant;
use crate::engine::{Models, Release, Span};

/// The targets with experts or recurrent layers that get V2 before the rest of them do.
const EARLY_CLASSES: [(&str, Span); 8] = [
    ("DeepseekV2ForCausalLM", Span::from(v(24))),
    ("GraniteMoeForCausalLM", Span::from(v(24))),
    ("Qwen2MoeForCausalLM", Span::from(v(24))),
    ("InklingForCausalLM", Span::from(v(26))),
    ("InklingForConditionalGeneration", Span::from(v(26))),
    ("LongcatFlashNgramForCausalLM", Span::from(v(26))),
    ("KimiK3ForConditionalGeneration", Span::from(v(27))),
    ("DeepseekV4ForCausalLM", Span::from(v(28))),
];
/// The flags and keys that V2 lacks beside a draft.
const ONLY_ON_V1: [(&str, Span); 7] = [
    ("--enable-dbo", Span::between(v(20), v(34))),
    ("--ubatch-size", Span::between(v(30), v(34))),
    ("--enable-elastic-ep", Span::between(v(24), v(32))),
    ("--enable-prompt-embeds", Span::between(v(22), v(29))),
    (
        "--enable-return-routed-experts",
        Span::between(v(20), v(28)),
    ),
    ("--logits-processors", Span::between(v(20), v(31))),
    ("use_heterogeneous_vocab", Span::between(v(32), v(34))),
];

pub fn is_v2(release: &Release, models: Models) -> bool {
    let flags = &release.flags;
    if release.has(releases::V2_ONLY) || flags::is_set(flags, "--watermark-config") {
        return true;
    }
    let is_parallel = flags::is_on(flags, flags::PARALLEL) && models.draft.dflash().is_none();
    let is_able = v2_lacks(release, models).is_none() && !is_parallel;
    let by_default = needs_v2(release, models) || (is_able && prefers_v2(release, models));
    flags.switch(flags::RUNNER).unwrap_or(by_default)
}

/// A part of this launch that only V1 has.
pub fn v2_lacks(release: &Release, models: Models) -> Option<String> {
    if !models.draft.is_head() && !release.has(releases::V2_FOR_DRAFT_MODEL) {
        return Some("draft models".to_owned());
    }
    if models.draft.dflash().is_some() && !release.has(releases::V2_FOR_DFLASH) {
        return Some("DFlash".to_owned());
    }
    let caches_every_state = release.flags.text(flags::MAMBA_MODE) == Some("all")
        && flags::switch(&release.flags, "--enable-prefix-caching") != Some(false);
    if caches_every_state && release.has(Span::between(v(30), v(32))) {
        return Some(format!("`{} all`", flags::MAMBA_MODE));
    }
    let is_lacked = |(setting, span): &(&str, Span)| {
        release.has(*span) && flags::is_set(&release.flags, setting)
    };
    let (setting, _) = ONLY_ON_V1.into_iter().find(is_lacked)?;
    Some(format!("`{setting}`"))
}

fn needs_v2(release: &Release, models: Models) -> bool {
    let for_a_block = models.draft.dflash().is_some_and(|draft| {
        let sliding = draft.keys.typed_as_sliding(models.draft.layers);
        let is_mixed = sliding.contains(&true) && sliding.contains(&false);
        matches!(
            draft.variant,
            Variant::Dspark | Variant::Dflash2 | Variant::Xpress
        ) || (is_mixed && release.has(releases::V2_FOR_MIXED_LAYERS))
    });
    (for_a_block && release.has(releases::V2_FOR_DFLASH))
        || (flags::is_set(&release.flags, PREFILL_CONTEXT) && release.has(Span::from(v(27))))
}

fn prefers_v2(release: &Release, models: Models) -> bool {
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
    let is_dense = !release.can("hybrid", class)
        && (sparse_keys.iter()).all(|key| target.sizes.index(key).unwrap_or(0) == 0);
    let early = EARLY_CLASSES.into_iter().find(|(name, _)| *name == class);
    release.has(if let Some((_, span)) = early {
        span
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
    })
}
