//! SGLang can start with this tree, on the worker and the attention backend that it will use.

use crate::engine::case::{Case, use_a_release_in};
use crate::engine::sglang::flags::{ADAPTIVE, DRAFT_TOKENS, SPEC_V2, STEPS, THRESHOLDS, TOPK};
use crate::engine::sglang::{effective, flags, releases};
use crate::finding::Code;
use crate::pair::TreeShape;
use crate::support::text::join;

/// These raise the page size themselves.
const PAGED_BACKENDS: [&str; 8] = [
    "flashmla",
    "cutlass_mla",
    "trtllm_mla",
    "trtllm_mha",
    "tokenspeed_mla",
    "cutedsl_mla",
    "hpc_ops",
    "intel_xpu",
];

fn as_flags(tree: TreeShape) -> String {
    format!(
        "`{STEPS} {} {TOPK} {} {DRAFT_TOKENS} {}`",
        tree.steps, tree.topk, tree.draft_tokens
    )
}

fn chain(tree: TreeShape) -> String {
    format!("use a chain, {}", as_flags(tree.as_a_chain()))
}

pub fn check(case: &mut Case) {
    let declared = case.models.pair.intent.tree;
    worker(case);
    let Some(tree) = case.effective.tree else {
        let given = [
            (STEPS, declared.steps),
            (TOPK, declared.topk),
            (DRAFT_TOKENS, declared.draft_tokens),
        ];
        let absent = join(
            given
                .iter()
                .filter(|(_, value)| value.is_none())
                .map(|(flag, _)| flag),
        );
        let what = format!(
            "chooses a tree only when none of its three flags is given, and crashes without \
             {absent}"
        );
        case.report(
            Code::EngineTree,
            what,
            format!("give all three, such as {}", as_flags(declared.shape())),
        )
        .fixed_by([declared.shape().into()]);
        return;
    };
    if let Some(draft) = case.models.draft.dflash() {
        return super::block_size::check(case, draft, tree.draft_tokens);
    }
    if tree.topk > 1 {
        branching(case, tree);
        backends(case, tree);
    }
    super::backend::check(case, tree);
    chain_only_features(case, tree);
}

fn worker(case: &mut Case) {
    if case.effective.worker == "V1" {
        let what = format!(
            "runs this pair on the Spec V1 worker, which {} removes",
            releases::V2_ONLY.from
        );
        case.report(
            Code::EngineWorker,
            what,
            "an upgrade moves the pair to V2; test it again then",
        );
    }
}

fn branching(case: &mut Case, tree: TreeShape) {
    let label = case.tree_key("topk");
    if case.effective.worker == "V2" && !case.has(releases::V2_ONLY) {
        let chosen = if case.models.pair.intent.tree.is_empty() {
            "chooses"
        } else {
            "is given"
        };
        let what = format!(
            "{chosen} the tree {tree} and runs it on Spec V2, which there takes only topk 1"
        );
        let help = format!(
            "{}; or set {SPEC_V2}=0; or {}",
            chain(tree),
            use_a_release_in(releases::V2_ONLY)
        );
        case.report(Code::EngineTree, what, help)
            .at(label)
            .fixed_by([tree.as_a_chain().into()]);
    } else if case.has(releases::V2_ONLY) && tree.draft_tokens <= tree.steps {
        let what = format!(
            "crashes at the first step of the tree {tree}, since Spec V2 needs draft tokens >= \
             steps + 1"
        );
        let label = case.tree_key("draft_tokens");
        let draft_tokens = tree.steps.saturating_add(1);
        case.report(
            Code::EngineTree,
            what,
            format!("pass `{DRAFT_TOKENS} {draft_tokens}`"),
        )
        .at(label)
        .fixed_by([TreeShape {
            draft_tokens,
            ..tree
        }
        .into()]);
    } else if case.models.target_class().starts_with("DeepseekV4") {
        case.report(
            Code::EngineTree,
            format!("refuses the tree {tree} on DeepSeek V4"),
            chain(tree),
        )
        .at(label)
        .fixed_by([tree.as_a_chain().into()]);
    }
}

fn backends(case: &mut Case, tree: TreeShape) {
    let flags = case.flags;
    let label = case.tree_key("topk");
    let named = flags::backends(flags);
    if named.contains(&"trtllm_mha") && case.has(releases::TRTLLM_MHA_REFUSES_TREES) {
        let what =
            format!("refuses the tree {tree} with the trtllm_mha backend, which takes only topk 1");
        case.report(
            Code::EngineTree,
            what,
            format!("{}; or another backend", chain(tree)),
        )
        .at(label)
        .fixed_by([tree.as_a_chain().into()]);
        return;
    }
    let paged = match (
        flags.number::<usize>("--page-size"),
        named.iter().find(|b| PAGED_BACKENDS.contains(b)),
    ) {
        _ if !case.has(releases::PAGED_TREES_ARE_CHECKED) => return,
        (_, Some(backend)) => format!("the page size that {backend} raises to 64 or more"),
        (Some(size @ 2..), None) => format!("`--page-size {size}`"),
        _ => return,
    };
    let able = releases::PAGED_TREE_BACKENDS
        .iter()
        .filter(|(_, from)| case.release.version >= *from);
    let able: Vec<&str> = able.map(|(name, _)| *name).collect();
    let help = format!(
        "pass `--attention-backend` with one of {}; or {}",
        join(&able),
        chain(tree)
    );
    match flags.text(flags::BACKENDS[0]) {
        Some(backend) if able.contains(&backend) => {}
        Some(backend) => {
            case.report(
                Code::EngineTree,
                format!("refuses the tree {tree} on {backend} with {paged}"),
                help,
            )
            .at(label)
            .fixed_by([tree.as_a_chain().into()]);
        }
        None => {
            let what = format!(
                "takes the tree {tree} with {paged} only on some backends, and its default \
                 depends on the GPU"
            );
            case.report(Code::EngineAmbiguous, what, help).at(label);
        }
    }
}

fn adaptive(case: &mut Case, tree: TreeShape) {
    let topk = if case.has(releases::ADAPTIVE_NEEDS_A_TYPED_TOPK) {
        case.models.pair.intent.tree.topk
    } else {
        Some(tree.topk)
    };
    let defaults = releases::ADAPTIVE_STEPS
        .iter()
        .find(|(_, span)| case.has(*span) && !case.flags.has("--speculative-adaptive-config"));
    if !effective::adapts(case.release, case.models, topk) {
        let help = format!(
            "it needs an EAGLE head, `{TOPK} 1`, and no attention DP, multi-layer EAGLE or \
             two-batch overlap"
        );
        let what = format!("switches `{ADAPTIVE}` off for this launch");
        case.report(Code::EngineOverrides, what, help);
    } else if let Some((steps, _)) = defaults.filter(|(steps, _)| !steps.contains(&tree.steps)) {
        let what = format!("refuses `{ADAPTIVE}` with {} steps", tree.steps);
        let help = format!("start from one of {}", join(*steps));
        case.report(Code::EngineTree, what, help);
    }
}

fn chain_only_features(case: &mut Case, tree: TreeShape) {
    let flags = case.flags;
    let is_head = case.models.draft.is_head();
    if flags.has(ADAPTIVE) {
        adaptive(case, tree);
    }
    let is_relaxed = THRESHOLDS
        .iter()
        .any(|flag| flags.number::<f64>(flag).is_some_and(|t| t != 1.0));
    for flag in [
        "--speculative-use-rejection-sampling",
        "--speculative-use-block-verification",
    ] {
        if flags.has(flag) && (tree.topk > 1 || !is_head || is_relaxed) {
            let help = "it needs an EAGLE head, topk 1, and both thresholds at 1";
            case.report(
                Code::EngineFlags,
                format!("refuses `{flag}` for this launch"),
                help,
            );
        }
    }
}
