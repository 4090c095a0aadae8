//! The flags and keys that a release takes, but not beside this draft.

use crate::checkpoint::block::Variant;
use crate::checkpoint::{Kind, mtp};
use crate::engine::Span;
use crate::engine::case::{Case, use_a_release_after};
use crate::engine::vllm::flags::{self, PIPELINE, PREFILL_CONTEXT, REJECTION, SAMPLING};
use crate::engine::vllm::releases::v;
use crate::finding::Code;

const ADAPTIVE: &str = "enable_adaptive_verification";
const ARGMAX: &str = "use_local_argmax_reduction";
const UNPADDED: &str = "disable_padded_drafter_batch";
const REPLAY: &str = "--use-replayssm";
const WATERMARK: &str = "--watermark-config";
const CONFIG: &str = "vllm/config/vllm.py";
/// From `LocalArgmaxMixin` of vllm/model_executor/models/interfaces.py.
const HEADS_INHERIT_ARGMAX: Span = Span::from(v(24));

struct Conflict {
    /// A flag, or a switch of the speculative config.
    setting: &'static str,
    releases: Span,
    beside: &'static str,
    when: fn(&Case) -> bool,
    source: &'static str,
}

const fn conflict(
    setting: &'static str,
    releases: Span,
    beside: &'static str,
    when: fn(&Case) -> bool,
    source: &'static str,
) -> Conflict {
    Conflict {
        setting,
        releases,
        beside,
        when,
        source,
    }
}

#[rustfmt::skip]
const CONFLICTS: &[Conflict] = &[
    conflict("--kv-sharing-fast-prefill", Span::ALWAYS, "a draft that reads the target's states",
        |case| case.models.draft.is_head(), CONFIG),
    conflict("--logits-processors", Span::ALWAYS, "a draft, unless on model runner V2 from 0.31.0",
        is_v1, "vllm/v1/sample/logits_processor/__init__.py"),
    conflict("--enable-expert-parallel", Span::between(v(30), v(31)), "a draft that has no experts",
        has_no_experts, "vllm/config/speculative.py"),
    conflict(PREFILL_CONTEXT, Span::before(v(30)), "a draft",
        |_| true, "vllm/v1/worker/gpu/pcp_manager.py"),
    conflict(PREFILL_CONTEXT, Span::from(v(30)), "any draft but DSpark or a single MTP layer",
        |case| !shares_a_prefill(case), "vllm/v1/worker/gpu/pcp_manager.py"),
    conflict("--cp-kv-cache-interleave-size", Span::before(v(30)), "a draft",
        |case| flags::is_set(case.flags, flags::DECODE_CONTEXT), "vllm/v1/worker/cp_utils.py"),
    conflict("--return-sampling-mask", Span::between(v(28), v(32)), "a draft", |_| true, CONFIG),
    conflict(REPLAY, Span::between(v(27), v(29)), "a draft", |_| true, CONFIG),
    conflict(REPLAY, Span::between(v(29), v(32)), "a draft of any target but Kimi's",
        |case| !is_kimi(case), CONFIG),
    conflict(REPLAY, Span::between(v(32), v(35)), "a draft, without `--mamba-backend flashinfer`",
        |case| !is_kimi(case) && case.flags.text("--mamba-backend") != Some("flashinfer"), CONFIG),
    conflict(WATERMARK, Span::from(v(30)), "a draft of this kind",
        |case| !can_be_watermarked(case), CONFIG),
    conflict(WATERMARK, Span::from(v(30)),
        "a draft, without the `draft_sample_method` `probabilistic` and standard rejection",
        |case| !samples(case) || !rejects_as_usual(case), CONFIG),
    conflict(WATERMARK, Span::from(v(30)),
        "a draft, without the algorithm `dual_key_gumbel` or `allow_target_only_watermarking`",
        |case| !watermark_allows_a_draft(case), CONFIG),
    conflict(UNPADDED, Span::before(v(33)), "`--async-scheduling`",
        |case| flags::is_set(case.flags, "--async-scheduling"), CONFIG),
    conflict(UNPADDED, Span::before(v(34)), "a draft model or a parallel draft",
        |case| is_v1(case) && adds_slots(case), "vllm/v1/spec_decode/llm_base_proposer.py"),
    conflict(ADAPTIVE, Span::between(v(28), v(30)), "any draft but DSpark",
        |case| case.effective.method != "dspark", "vllm/config/speculative.py"),
    conflict(ADAPTIVE, Span::from(v(28)), "`--enable-lora` or `--enforce-eager`",
        |case| has_any(case, &["--enable-lora", "--enforce-eager"]), CONFIG),
    conflict(ADAPTIVE, Span::between(v(28), v(34)), "a pipeline or model runner V1",
        |case| has_any(case, &[PIPELINE]) || is_v1(case), CONFIG),
    conflict(ADAPTIVE, Span::from(v(31)),
        "`--enable-return-routed-experts` or `--return-sampling-mask`",
        |case| has_any(case, &["--enable-return-routed-experts", "--return-sampling-mask"]), CONFIG),
    conflict(ARGMAX, Span::from(v(25)), "the `draft_sample_method` `probabilistic`",
        |case| !is_v1(case) && samples(case), "vllm/v1/worker/gpu/spec_decode/speculator.py"),
    conflict(ARGMAX, Span::ALWAYS, "a draft whose class has no `get_top_tokens`",
        lacks_a_local_argmax, "vllm/v1/worker/gpu/spec_decode/speculator.py"),
];

pub fn check(case: &mut Case) {
    for row in CONFLICTS {
        if !case.has(row.releases) || !flags::is_set(case.flags, row.setting) || !(row.when)(case) {
            continue;
        }
        let later = (row.releases.until)
            .map(|_| format!(", or {}", use_a_release_after(row.releases)))
            .unwrap_or_default();
        // A flag does something for the server, so only its owner can give it up.
        let fix = (!row.setting.starts_with('-')).then(|| flags::without_key(row.setting));
        case.report(
            Code::EngineFlags,
            format!("refuses `{}` beside {}", row.setting, row.beside),
            format!("remove it{later} (see {})", row.source),
        )
        .fixed_by(fix);
    }
}

fn is_v1(case: &Case) -> bool {
    case.effective.worker == "V1"
}

fn has_any(case: &Case, settings: &[&str]) -> bool {
    settings.iter().any(|flag| flags::is_set(case.flags, flag))
}

fn is_kimi(case: &Case) -> bool {
    case.models.target_class().starts_with("Kimi")
}

/// Whether V1 makes room in the batch for more than the target's own tokens.
pub(super) fn adds_slots(case: &Case) -> bool {
    let draft = case.models.draft;
    !draft.is_head() || draft.dflash().is_some() || flags::is_on(case.flags, flags::PARALLEL)
}

/// An MTP layer has its target's config, and so its experts.
fn has_no_experts(case: &Case) -> bool {
    let draft = case.models.draft;
    !draft
        .sizes
        .keys()
        .any(|key| key.ends_with("_experts") && draft.sizes.index(key) > Some(0))
}

fn shares_a_prefill(case: &Case) -> bool {
    let steps = case.effective.tree.map_or(1, |tree| tree.steps);
    let (_, layers) = mtp::promised(case.models.draft);
    match &*case.effective.method {
        "mtp" => layers.min(steps) <= 1,
        method => method == "dspark",
    }
}

fn can_be_watermarked(case: &Case) -> bool {
    match case.models.draft.dflash().map(|draft| draft.variant) {
        Some(Variant::Dspark) => true,
        Some(Variant::Plain) => case.has(Span::from(v(33))),
        _ => !adds_slots(case),
    }
}

fn samples(case: &Case) -> bool {
    let config = flags::config(case.flags);
    config
        .get(SAMPLING)
        .is_some_and(|way| way == "probabilistic")
}

fn rejects_as_usual(case: &Case) -> bool {
    let config = flags::config(case.flags);
    config.get(REJECTION).is_none_or(|way| way == "standard")
}

fn watermark_allows_a_draft(case: &Case) -> bool {
    let keys = flags::object(case.flags, WATERMARK);
    let is_dual = keys
        .get("algorithm")
        .is_some_and(|name| name == "dual_key_gumbel");
    is_dual
        || keys
            .get("allow_target_only_watermarking")
            .is_some_and(|on| on == true)
}

/// Before 0.25, V2 does not read the key.
fn lacks_a_local_argmax(case: &Case) -> bool {
    let lacks = |class| case.release.can("known", class) && !case.release.can("argmax", class);
    let is_read = is_v1(case) || case.has(Span::from(v(25)));
    is_read
        && match case.models.draft.kind {
            Kind::Language => case.models.draft_files.architecture().is_some_and(lacks),
            Kind::Mtp(_) => !case.target_can("mtp-argmax"),
            Kind::Eagle(_) | Kind::Eagle3(_) | Kind::Dflash(_) => !case.has(HEADS_INHERIT_ARGMAX),
            _ => false,
        }
}
