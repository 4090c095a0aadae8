//! vLLM's known defects where a draft's KV cache has to go with a target of another build.

use crate::checkpoint::{ConfigClass, Model};
use crate::engine::vllm::flags::{self, MAMBA_MODE};
use crate::engine::vllm::releases::v;
use crate::engine::{Case, Defect, Span};
use crate::finding::{Code, Fix};
use crate::pair::Method;

const DTYPE: &str = "--kv-cache-dtype";
/// The targets with Mamba2 layers that can cache the state of every block.
const CACHE_EVERY_STATE: [&str; 6] = [
    "BambaForCausalLM",
    "FalconH1ForCausalLM",
    "GraniteMoeHybridForCausalLM",
    "NemotronHForCausalLM",
    "NemotronHPuzzleForCausalLM",
    "Zamba2ForCausalLM",
];
/// vllm/models/kimi_k3/nvidia/dense_draft.py
const KIMIS_DRAFT_HAS_ITS_OWN_DTYPE: Span = Span::from(v(35));
/// vllm/v1/core/kv_cache_utils.py
const PADS_A_SMALLER_PAGE: Span = Span::from(v(24));
/// vllm/model_executor/layers/attention/attention.py
const A_WINDOW_HAS_SMALL_PAGES: Span = Span::from(v(25));

pub const DEFECTS: &[Defect] = &[
    // https://github.com/vllm-project/vllm/issues/48380
    Defect {
        releases: Span::ALWAYS,
        when: |case| inherited_dtype(case).is_some_and(|dtype| dtype.ends_with("_mla")),
        code: Code::EngineFlags,
        what: "gives the draft the target's `--kv-cache-dtype`, which only latent attention can \
               read, and the draft has none",
        help: "remove that flag, or from 0.26.0 set the draft's own `kv_cache_dtype` to `auto`",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "vllm/v1/attention/backend.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| {
            matches!(inherited_dtype(case), Some("fp8" | "fp8_e4m3"))
                && case.models.target.sizes.get("index_topk").is_some()
        },
        code: Code::EngineAmbiguous,
        what: "turns an FP8 `--kv-cache-dtype` into `fp8_ds_mla` where the target runs on sparse \
               FlashMLA, as on Hopper GPUs, and this draft cannot read that",
        help: "remove that flag, or from 0.26.0 set the draft's own `kv_cache_dtype` to `auto`",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "vllm/model_executor/layers/attention/mla_attention.py",
    },
    // https://github.com/vllm-project/vllm/issues/43626
    Defect {
        releases: Span::before(v(26)),
        when: |case| case.release.can("hybrid", case.models.target_class()) && pages_differ(case),
        code: Code::EngineTarget,
        what: "does not start, since the draft's KV cache page does not go evenly into the hybrid \
               target's",
        help: "use a draft whose `num_key_value_heads` times `head_dim` is the target's",
        fixes: |_| Vec::new(),
        at: |case| case.models.draft.sizes.label("num_key_value_heads", "here"),
        source: "vllm/v1/core/kv_cache_utils.py",
    },
    // https://github.com/vllm-project/vllm/issues/39809 and, for model runner V2,
    // https://github.com/vllm-project/vllm/issues/52317
    Defect {
        releases: Span::before(v(30)),
        when: |case| {
            caches_every_state(case)
                && (case.has(Span::before(v(22))) || case.effective.worker == "V2")
        },
        code: Code::EngineFlags,
        what: "crashes with a draft where `--enable-prefix-caching` runs in the Mamba cache mode \
               `all`",
        help: "pass `--mamba-cache-mode align`",
        fixes: |_| vec![Fix::set_flag(MAMBA_MODE, "align")],
        at: |_| None,
        source: "vllm/model_executor/layers/mamba/mamba_mixer2.py",
    },
];

/// Whether the draft has ordinary attention, with keys and values of its own.
fn has_a_plain_cache(draft: &Model) -> bool {
    draft.method() != Method::Nextn
        && draft.assistant().is_none()
        && draft.dflash().is_none_or(|block| !block.is_in_its_target)
        && !is_latent(draft)
}

fn is_latent(model: &Model) -> bool {
    let ranks = ["kv_lora_rank", "q_lora_rank"];
    ranks.iter().any(|key| model.sizes.index(key).is_some())
}

/// The target's dtype, where a draft with a plain cache gets it too.
fn inherited_dtype<'a>(case: &'a Case) -> Option<&'a str> {
    let sizes = &case.models.target.sizes;
    let gets_a_default = case.has(KIMIS_DRAFT_HAS_ITS_OWN_DTYPE)
        && ["eagle3", "dspark"].contains(&&*case.effective.method)
        && sizes.get("linear_attn_config").is_some()
        && sizes.get("index_topk").is_some();
    let config = flags::config(case.flags);
    let has_its_own = config
        .get("kv_cache_dtype")
        .is_some_and(|own| !own.is_null());
    let inherits = has_a_plain_cache(case.models.draft) && !has_its_own && !gets_a_default;
    case.flags.text(DTYPE).filter(|_| inherits)
}

/// A recurrent state is padded to the target's page, and cannot grow to a larger one.
fn pages_differ(case: &Case) -> bool {
    let (target, draft) = (case.models.target, case.models.draft);
    let Some((ours, theirs)) = key_width(case, draft).zip(key_width(case, target)) else {
        return false;
    };
    let fits = theirs.is_multiple_of(ours) || (ours < theirs && case.has(PADS_A_SMALLER_PAGE));
    let slides =
        (draft.dflash()).is_some_and(|block| !block.keys.sliding(draft.layers).contains(&false));
    let is_small = slides && case.has(A_WINDOW_HAS_SMALL_PAGES);
    has_a_plain_cache(draft) && !is_latent(target) && !fits && !is_small
}

/// Of one token on one GPU. Heads are copied where there are more GPUs than heads.
fn key_width(case: &Case, model: &Model) -> Option<usize> {
    let default = |key| ConfigClass::default(&model.family, key).map(|size| size as usize);
    let size = |key| model.sizes.index(key).or(default(key));
    let queries = size("num_attention_heads")?;
    let head = size("head_dim").or(model.hidden.checked_div(queries))?;
    let heads = size("num_key_value_heads").unwrap_or(queries);
    head.checked_mul((heads / flags::size(case.flags, flags::TENSOR)).max(1))
}

/// The default is in vllm/model_executor/models/config.py.
fn caches_every_state(case: &Case) -> bool {
    let is_default = case.has(Span::before(v(20))) || case.has(Span::between(v(22), v(28)));
    let stated = case.flags.text(MAMBA_MODE).filter(|mode| *mode != "none");
    CACHE_EVERY_STATE.contains(&case.models.target_class())
        && flags::is_set(case.flags, "--enable-prefix-caching")
        && stated.map_or(is_default, |mode| mode == "all")
}
