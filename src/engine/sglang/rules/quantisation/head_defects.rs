//! Where SGLang stops at a target's quantised output head.

use crate::checkpoint::Dtype;
use crate::checkpoint::block::Variant;
use crate::checkpoint::modules::Form;
use crate::engine::forms::target_head;
use crate::engine::sglang::flags;
use crate::engine::sglang::releases::v;
use crate::engine::{Case, Defect, Span};
use crate::finding::{Code, Label, Side};

const NO_WEIGHT: Defect = Defect {
    releases: Span::ALWAYS,
    when: |case| {
        let draft = case.models.draft;
        draft.is_head() && draft.dflash().is_none() && has_no_weight(case)
    },
    code: Code::EngineQuantisation,
    what: "asks for the `weight` of the target's output head, even for a draft with a head of its \
           own, and a packed `lm_head` has none",
    help: "use a target whose output head is in floating point",
    fixes: |_| Vec::new(),
    at: label,
    source: "sglang/srt/speculative/eagle_worker_v2.py",
};

/// Before each span, `BORROWED` has a row for any quantised head.
pub const DEFECTS: &[Defect] = &[
    NO_WEIGHT,
    Defect {
        releases: Span::from(v(19)),
        when: |case| borrows_as(case, &[Variant::Dspark, Variant::Dflash2]) && has_no_weight(case),
        what: "needs the `weight` of the target's output head for DSpark and DFlash2, and a packed \
               `lm_head` has none",
        source: "sglang/srt/models/dspark.py and dflash.py",
        ..NO_WEIGHT
    },
    Defect {
        releases: Span::from(v(18)),
        when: |case| {
            let tensor = case.flags.number::<usize>("--tp-size").unwrap_or(1);
            tensor > flags::attention_groups(case.flags).unwrap_or(1)
                && borrows_as(case, &[Variant::Plain])
                && target_head(case.models).is_some_and(|head| head.form != Form::Float)
        },
        what: "refuses DFLASH on a target's quantised output head when `--tp-size` splits that head",
        help: "use `--tp-size 1`, or a target whose `lm_head` is in floating point",
        source: "sglang/srt/speculative/dflash_worker_v2.py",
        ..NO_WEIGHT
    },
];

fn borrows_as(case: &Case, variants: &[Variant]) -> bool {
    case.effective.head == Side::Target
        && case.is_block_draft_that(|draft| variants.contains(&draft.variant))
}

/// Of what is packed under another name, only weight-only FP4 becomes a `weight` once it is loaded.
fn has_no_weight(case: &Case) -> bool {
    let tensors = case.models.target_files.tensors.as_ref();
    (target_head(case.models).zip(tensors)).is_some_and(|(head, tensors)| {
        let input_scale = tensors.get(&format!("{}.input_global_scale", head.name));
        !head.tensor.ends_with(".weight") && (head.dtype != Dtype::U8 || input_scale.is_some())
    })
}

fn label(case: &Case) -> Option<Label> {
    let tensors = case.models.target_files.tensors.as_ref()?;
    Some(tensors.label(target_head(case.models)?.tensor, "as stored"))
}
