//! The types of speculator that are a trainer's checkpoints, and that no engine loads.

use crate::engine::Case;
use crate::finding::Code;

/// Each `speculators_model_type`, and the way to serve it.
const UNSERVED: [(&str, &str); 2] = [
    (
        "mtp",
        "merge it into its target with `speculators stitch-mtp`, and serve that model's own MTP \
         layer",
    ),
    (
        "xpress",
        "export it with a plain config of class Qwen3XPressModel, and its refiner under \
         `xpress_head`",
    ),
];

/// Whether it is one, so that the rules of a loader have nothing to add.
pub fn is_refused(case: &mut Case) -> bool {
    const KEY: &str = "speculators_model_type";
    let stated = case.draft_config().text(KEY);
    let unserved = UNSERVED.iter().find(|(name, _)| Some(*name) == stated);
    if let Some((name, help)) = unserved {
        let what = format!("cannot load a speculators config of type `{name}`");
        let label = case.draft_key(KEY);
        case.report(Code::EnginePackaging, what, *help).at(label);
    }
    unserved.is_some()
}
