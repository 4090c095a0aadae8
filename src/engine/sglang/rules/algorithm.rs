//! This release of SGLang has the method, under the name that was typed.

use crate::engine::case::{Case, UNTRIED};
use crate::engine::sglang::flags::{ALGORITHM, ALGORITHMS, DRAFT, FROZEN_KV};
use crate::engine::sglang::releases;
use crate::finding::{Code, Finding, Fix};
use crate::pair::Method;

pub fn check(case: &mut Case) {
    let method = case.models.draft.method();
    let Some(typed) = case.flags.text(ALGORITHM) else {
        return;
    };
    let upper = typed.to_uppercase();
    if typed.parse::<Method>().is_err() {
        case.report(
            Code::EngineNotAudited,
            format!("is to run {typed}, which draftlock does not audit"),
            UNTRIED,
        );
    } else if !(ALGORITHMS.contains(&&*upper) || upper == FROZEN_KV)
        || (upper != typed && !case.has(releases::ANY_CASE_ALGORITHM))
    {
        let help = format!("use `{ALGORITHM} {method}`");
        case.report(
            Code::EngineMethod,
            format!("has no algorithm called `{typed}`"),
            help,
        )
        .fixed_by([Fix::set_method(method)]);
    }
}

pub fn missing_draft(method: Method) -> Finding {
    let outcome = match method {
        Method::Dflash | Method::Dspark => "the server does not start",
        _ => "SGLang takes the target for its own draft",
    };
    let code = match method {
        Method::Standalone => Code::EngineFlags,
        Method::Eagle => Code::NoMtp,
        _ => Code::PlainModel,
    };
    Finding::new(
        code,
        format!("`{ALGORITHM} {method}` needs a draft, and `{DRAFT}` is missing, so {outcome}"),
        format!("add `{DRAFT}`, with the draft's repository or folder"),
    )
}
