//! A batch has room for the draft's tokens. The sums are those of vllm/config/{vllm,scheduler}.py.

use crate::engine::case::Case;
use crate::engine::vllm::releases::v;
use crate::engine::vllm::{flags, hybrid};
use crate::engine::{Span, Version};
use crate::finding::{Code, Fix};

const TOKENS: &str = "--max-num-batched-tokens";
const SEQUENCES: &str = "--max-num-seqs";
const SCHEDULED: &str = "--max-num-scheduled-tokens";

/// https://github.com/vllm-project/vllm/issues/50708
const SLOTS_FOR_EVERY_SEQUENCE: Span = Span::between(v(20), v(28));
const SLOTS_FOR_ONE_SEQUENCE: Span = Span::between(v(28), v(33));
const LOOKAHEAD_FOR_ONE_SEQUENCE: Span = Span::from(v(33));

/// The server's defaults, from `get_batch_defaults` in vllm/engine/arg_utils.py.
const GPUS: [(&str, Batch, Version); 3] = [
    ("an A100 or a GPU of under 70 GiB", batch(2048, 256), v(0)),
    ("a GPU such as the H100", batch(8192, 1024), v(0)),
    ("a GPU of 160 GiB or more", batch(16384, 1024), v(28)),
];

#[derive(Clone, Copy)]
struct Batch {
    tokens: usize,
    sequences: usize,
}

const fn batch(tokens: usize, sequences: usize) -> Batch {
    Batch { tokens, sequences }
}

pub fn check(case: &mut Case) {
    let is_open = |flag: &str| case.flags.has(flag) && flags::length(case.flags, flag).is_none();
    if is_open(TOKENS) || is_open(SEQUENCES) {
        return;
    }
    let gpus = GPUS.iter().filter(|(.., from)| case.has(Span::from(*from)));
    let shortages = Vec::from_iter(gpus.map(|(gpu, default, _)| {
        let batch = settled(case, *default);
        let (least, purpose) = needs(case, batch.sequences).max()?;
        (batch.tokens < least).then_some((gpu, batch, least, purpose))
    }));
    let Some((gpu, batch, least, purpose)) = shortages.iter().flatten().next() else {
        return;
    };
    let is_certain = shortages.iter().all(Option::is_some)
        && (case.flags.has(TOKENS) || case.flags.has(SEQUENCES));
    let (code, place) = if is_certain {
        (Code::EngineFlags, String::new())
    } else {
        (
            Code::EngineAmbiguous,
            format!(" with its defaults on {gpu}"),
        )
    };
    let what = format!(
        "does not start{place}: `{TOKENS}` is {}, and it needs {least} for {purpose}",
        batch.tokens
    );
    // With the bare minimum a prompt would be read a token at a time.
    let enough = least.saturating_add(batch.tokens);
    let sizes = [(TOKENS, enough), (SEQUENCES, batch.sequences)];
    let flags = sizes.map(|(flag, size)| format!("{flag} {size}")).join(" ");
    let fixes = sizes.map(|(flag, size)| Fix::set_flag(flag, size));
    case.report(code, what, format!("pass `{flags}`"))
        .fixed_by(fixes.into_iter().filter(|_| is_certain));
}

fn settled(case: &Case, default: Batch) -> Batch {
    let factor = 1 + usize::from(case.flags.text("--performance-mode") == Some("throughput"));
    let tokens = flags::length(case.flags, TOKENS)
        .unwrap_or((factor * default.tokens).max(whole_prompt(case).unwrap_or(0)));
    let sequences = flags::length(case.flags, SEQUENCES);
    batch(
        tokens,
        sequences.unwrap_or(tokens.min(factor * default.sequences)),
    )
}

/// The longest prompt, if it has to fit in one batch.
fn whole_prompt(case: &Case) -> Option<usize> {
    let is_whole = flags::switch(case.flags, "--enable-chunked-prefill") == Some(false);
    case.effective.context_length.filter(|_| is_whole)
}

/// Each least number of tokens in a batch, and what it is for.
fn needs(case: &Case, sequences: usize) -> impl Iterator<Item = (usize, String)> {
    let tree = case.effective.tree;
    let drafted = tree.map_or(0, |tree| tree.draft_tokens.saturating_sub(1));
    let of_each = format!("each of {sequences} sequences (`{SEQUENCES}`)");
    let slots = slots(case, drafted);
    let for_drafting = if case.has(SLOTS_FOR_EVERY_SEQUENCE) {
        let scheduled = flags::length(case.flags, SCHEDULED).unwrap_or(1);
        let least = slots.saturating_mul(sequences).saturating_add(scheduled);
        let purpose = format!("{slots} draft slots in {of_each}, and a token to schedule");
        (slots > 0).then_some((least, purpose))
    } else {
        let purpose = format!("{slots} draft slots and a token to schedule");
        Some((slots.saturating_add(1), purpose))
    };
    let for_lora = flags::is_set(case.flags, "--enable-lora").then(|| {
        let least = drafted.saturating_add(1).saturating_mul(sequences);
        (
            least,
            format!("LoRA with {drafted} draft tokens in {of_each}"),
        )
    });
    let block = hybrid::unsplit_block(case.release, case.models.target, drafted);
    let needs = [
        Some((sequences, format!("a token in {of_each}"))),
        whole_prompt(case).map(|length| (length, "a prompt that is not read in chunks".into())),
        block.map(|size| (size, "one block of this hybrid's prefix cache".into())),
        for_drafting,
        for_lora,
    ];
    needs.into_iter().flatten()
}

/// What drafting takes from the batch for one sequence.
fn slots(case: &Case, drafted: usize) -> usize {
    let draft = case.models.draft;
    let has_an_anchor = usize::from(case.effective.method == "dflash");
    if case.has(LOOKAHEAD_FOR_ONE_SEQUENCE) {
        return drafted.saturating_add(has_an_anchor);
    }
    let is_parallel = draft.dflash().is_some() || flags::is_on(case.flags, flags::PARALLEL);
    let masked = if is_parallel {
        drafted.saturating_sub(1)
    } else {
        0
    };
    let anchor = has_an_anchor * usize::from(case.has(SLOTS_FOR_ONE_SEQUENCE));
    masked + anchor + usize::from(!draft.is_head())
}
