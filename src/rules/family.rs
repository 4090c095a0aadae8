//! What a draft's config says of its target's family and depth is true of this target.

use super::{Skip, Subject};
use crate::checkpoint::family::{self, stem};
use crate::finding::{Code, Finding};
use crate::provenance::lineage::Kinship;

/// A target's family, and another that trainers' recipes give for it.
const ALSO_CALLED: [(&str, &str); 7] = [
    ("deepseek_ref", "deepseek_v4"),
    ("gemma4_unified", "gemma4"),
    ("mimo_v2_flash", "mimo_v2"),
    ("minimax_m3_vl", "minimax_m3"),
    ("qwen3_vl_moe", "qwen3_moe"),
    ("qwen3_vl_moe", "qwen3_vl"),
    ("step3p7", "step3p5"),
];

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let (Some(config), Some(target)) = (&subject.draft.config, &subject.target.model) else {
        return Ok(());
    };
    // Recipes are copied from model to model, so a source that names this very target outweighs them.
    let is_named = subject
        .lineage
        .iter()
        .any(|(_, kinship)| *kinship <= Kinship::OtherPrecision);
    let code = if is_named {
        Code::SourcesDisagree
    } else {
        Code::OtherFamily
    };
    let help =
        "use a draft trained for this target; models of different families can share every size";

    let outer = subject
        .target
        .config
        .as_ref()
        .and_then(|config| config.text("model_type"));
    let is_the_targets = |family: &str| {
        [Some(&*target.family), outer]
            .iter()
            .flatten()
            .any(|f| stem(f) == stem(family) || ALSO_CALLED.contains(&(stem(f), stem(family))))
    };
    if let Some(family) = config
        .text("target_model_type")
        .filter(|f| family::of(f).is_some() && !is_the_targets(f))
    {
        let message = format!(
            "the draft's `target_model_type` is {family}, but the target's `model_type` is {}",
            target.family
        );
        let finding = Finding::new(code, message, help)
            .at(config.label("target_model_type", "trained for this"));
        findings.push(finding.at(target.sizes.label("model_type", "the target's")));
    }
    // TorchSpec has both, and counts its taps in the second.
    let keys = ["target_num_hidden_layers", "num_target_layers"];
    let depth = keys.iter().find_map(|key| Some((key, config.index(key)?)));
    if let Some((key, layers)) = depth.filter(|(_, layers)| *layers != target.layers) {
        let message = format!(
            "the draft's `{key}` is {layers}, but the target has {}",
            target.layers
        );
        let finding = Finding::new(code, message, help).at(config.label(key, "trained for this"));
        findings.push(finding.at(target.sizes.label("num_hidden_layers", "the target's")));
    }
    Ok(())
}
