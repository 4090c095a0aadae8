//! SGLang takes this draft beside the launch's parallelism.

use crate::engine::case::{Case, Reported};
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

fn refuse<'c>(case: &'c mut Case, feature: &str, help: &str) -> Reported<'c> {
    let what = format!("refuses {feature} with {}", case.models.draft.method());
    case.report(Code::EngineFlags, what, help)
}

fn attention_groups(case: &mut Case) {
    const DP_HEAD: &str = "--enable-dp-lm-head";
    let is_on_npu = case.flags.text("--device") == Some("npu")
        && case.has(releases::ATTENTION_DP_WITH_DFLASH_ON_NPU);
    let switch = match case.models.draft.method() {
        Method::Standalone => None,
        Method::Dflash if is_on_npu => return,
        Method::Dflash if !case.has(releases::ATTENTION_DP_WITH_DFLASH) => None,
        Method::Dflash | Method::Dspark if !case.flags.has(DP_HEAD) => Some(DP_HEAD),
        _ => return,
    };
    let help = switch.map_or("drop one of the two".to_owned(), |flag| {
        format!("pass `{flag}`")
    });
    refuse(case, "data-parallel attention", &help).fixed_by(switch.map(Fix::switch_on));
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
