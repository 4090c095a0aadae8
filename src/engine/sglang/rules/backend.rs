//! The attention backend that SGLang gives an EAGLE or standalone draft can run it.

use crate::engine::case::{Case, use_a_release_in};
use crate::engine::sglang::{flags, releases};
use crate::finding::Code;
use crate::pair::TreeShape;

const OWN: &str = "--speculative-draft-attention-backend";

pub fn check(case: &mut Case, tree: TreeShape) {
    // An assistant's worker chooses its own.
    if case.models.draft.assistant().is_some() {
        return;
    }
    let flags = case.flags;
    let own = flags.text(OWN);
    let decodes = own.or(flags::decode_backend(flags));
    let extends = match flags.text(flags::ATTENTION_MODE) {
        Some("decode") => decodes,
        _ => own.or(flags::prefill_backend(flags)),
    };
    // A draft of one step never decodes.
    let decodes = decodes.filter(|_| tree.steps > 1);
    let is_used = |name: &str| [decodes, extends].contains(&Some(name));
    let mut lacking = releases::BACKENDS_THAT_DRAFT_LATE.iter();
    if let Some((name, later)) =
        lacking.find(|(name, span)| is_used(name) && !span.is_some_and(|span| case.has(span)))
    {
        let what = format!("cannot run a draft on the attention backend {name}");
        let upgrade = later.map_or(String::new(), |span| {
            format!(", or {}", use_a_release_in(span))
        });
        let help = format!("choose another backend, such as triton{upgrade}");
        let fix = later.and_then(|span| case.upgrade_to(span));
        case.report(Code::EngineFlags, what, help).fixed_by(fix);
    }
    let is_latent = case.models.draft.sizes.get("kv_lora_rank").is_some();
    if let Some(name @ ("flashinfer" | "flashmla")) = decodes.filter(|_| is_latent && tree.topk > 1)
    {
        let what = format!(
            "refuses the tree {tree} on {name}, which takes only topk 1 for latent attention"
        );
        let label = case.tree_key("topk");
        case.report(Code::EngineTree, what, "use a chain, or fa3 or triton")
            .at(label)
            .fixed_by([tree.as_a_chain().into()]);
    }
}
