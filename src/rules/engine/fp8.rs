//! The projections that a release builds in FP8 are the ones that are stored so. The runtime reads
//! each as it is stored, so no run would show the difference.

use crate::checkpoint::skip_list::{Plain, SkipList};
use crate::checkpoint::{Checkpoint, Dtype, Tensors, mtp};
use crate::engine::Case;
use crate::finding::Code;
use crate::support::text::some_of;

/// Engines rename a multimodal model's modules, and its list may have any of these spellings.
const ROOTS: [&str; 3] = ["model.", "model.language_model.", "language_model.model."];
/// Gated DeltaNet's other two are too small for a block, and no exporter quantises them.
const LARGE_PROJECTIONS: [&str; 4] = ["_proj", "in_proj_qkv", "in_proj_qkvz", "in_proj_z"];

pub fn check(case: &mut Case) {
    for files in [case.models.target_files, case.models.draft_files] {
        check_side(case, files);
    }
}

fn check_side(case: &mut Case, files: &Checkpoint) -> Option<()> {
    let quantisation = files.quantisation.as_ref()?;
    let model = files.model.as_ref().filter(|model| model.spec.is_some())?;
    let tensors = files.tensors.as_ref()?;
    // One expert stands for the rest, and an MTP layer is judged as the draft.
    let is_judged = |name: &str| {
        let is_a_later_expert = name.contains(".experts.") && !name.contains(".experts.0.");
        !is_a_later_expert && (model.is_head() || !mtp::owns(model, name))
    };
    let stored_as = |is_wanted: fn(Dtype) -> bool| {
        let all = tensors.by_name.iter();
        let wanted = all.filter(|(name, info)| is_wanted(info.dtype) && is_judged(name));
        let modules = wanted.filter_map(|(name, _)| name.strip_suffix(".weight"));
        Vec::from_iter(
            modules.filter(|name| LARGE_PROJECTIONS.iter().any(|end| name.ends_with(end))),
        )
    };
    let packed = stored_as(|dtype| dtype == Dtype::F8_E4M3);
    if packed.is_empty() || quantisation.obstacle().is_some() {
        return None;
    }

    let mut list = case.release.rules().skip_list(case.release, quantisation);
    let key = list.key();
    let label = quantisation.label(Some(key));
    let mut report = |modules: Vec<&str>, fault: &str, help: String| {
        if !modules.is_empty() {
            let what = format!(
                "cannot load {} of the {}: {fault}",
                some_of(&modules),
                files.side
            );
            case.report(Code::EngineQuantisation, what, help)
                .at(label.clone());
        }
    };

    // Only what holds however a release matches names is a finding.
    list.reading.plain = Plain::Whole;
    report(
        packed
            .iter()
            .copied()
            .filter(|module| list.spares(module))
            .collect(),
        &format!("the weights are in FP8, and `{key}` says to leave them unquantised"),
        format!("remove them from `{key}`"),
    );
    let advice = list.advice();
    list.reading.plain = Plain::Substring;
    // A head's floating-point modules have a rule for each engine.
    let mut floats = stored_as(Dtype::is_float);
    floats.retain(|module| {
        let within = module.strip_prefix(&model.names.root);
        !model.is_head() && within.is_some_and(|name| is_quantised_under_every_root(&list, name))
    });
    report(
        floats,
        &format!("the weights are not quantised, and `{key}` does not cover them"),
        advice,
    );
    let is_static = quantisation.settings()?.text("activation_scheme") == Some("static");
    report(
        packed
            .into_iter()
            .filter(|module| is_static && !has_an_input_scale(tensors, module))
            .collect(),
        "`activation_scheme` is static, and there is no `input_scale`",
        "set `activation_scheme` to `dynamic`, or calibrate the model again".to_owned(),
    );
    Some(())
}

fn is_quantised_under_every_root(list: &SkipList, module: &str) -> bool {
    module.starts_with("layers.")
        && ROOTS
            .iter()
            .all(|root| list.quantises(&format!("{root}{module}")))
}

fn has_an_input_scale(tensors: &Tensors, module: &str) -> bool {
    let names = ["input_scale", "activation_scale"];
    names
        .iter()
        .any(|name| tensors.get(&format!("{module}.{name}")).is_some())
}
