//! SGLang takes this draft beside the launch's parallelism.

use crate::engine::case::Case;
use crate::engine::sglang::flags::{self, PIPELINE_SPEC};
use crate::engine::sglang::releases;
use crate::finding::{Code, Fix};
use crate::pair::Method;

pub fn check(case: &mut Case) {
    let size = |flag| case.flags.number::<usize>(flag).unwrap_or(1).max(1);
    let tensor = size("--tp-size");
    let stages = size("--pp-size");
    let groups = flags::attention_groups(case.flags);
    case.check_shares(
        tensor / groups.unwrap_or(1),
        "choose a `--tp-size` that does",
    );
    if groups.is_some() {
        attention_groups(case);
    }
    if stages > 1 {
        pipeline(case);
    }
}

fn refuse(case: &mut Case, feature: &str, help: &str) {
    let what = format!("refuses {feature} with {}", case.models.draft.method());
    case.report(Code::EngineFlags, what, help);
}

fn attention_groups(case: &mut Case) {
    const DP_HEAD: &str = "--enable-dp-lm-head";
    let is_on_npu = case.flags.text("--device") == Some("npu")
        && case.has(releases::ATTENTION_DP_WITH_DFLASH_ON_NPU);
    let method = case.models.draft.method();
    let is_taken = match method {
        Method::Standalone => false,
        Method::Dflash if is_on_npu => return,
        Method::Dflash => case.has(releases::ATTENTION_DP_WITH_DFLASH),
        Method::Dspark => true,
        _ => return,
    };
    if !is_taken {
        refuse(case, "data-parallel attention", "drop one of the two");
    } else if !case.flags.has(DP_HEAD) {
        let what = format!("needs `{DP_HEAD}` for data-parallel attention with {method}");
        case.report(Code::EngineFlags, what, "pass that flag")
            .fixed_by([Fix::switch_on(DP_HEAD)]);
    }
}

fn pipeline(case: &mut Case) {
    const FEATURE: &str = "pipeline parallelism";
    let prefills = case.flags.text("--disaggregation-mode") == Some("prefill");
    match case.models.draft.method() {
        Method::Dflash if prefills && case.has(releases::PIPELINES_WITH_DFLASH) => {}
        Method::Dspark if prefills && case.has(releases::PIPELINES_WITH_DSPARK) => {}
        Method::Eagle | Method::Nextn if case.has(releases::PIPELINES_WITH_EAGLE) => {
            if !prefills && case.flags.switch(PIPELINE_SPEC) != Some(true) {
                let help = format!("drop `--pp-size`, or set {PIPELINE_SPEC}=1");
                refuse(case, &format!("{FEATURE} outside a prefill node"), &help);
            }
        }
        _ => {
            refuse(case, FEATURE, "drop one of the two");
        }
    }
}
