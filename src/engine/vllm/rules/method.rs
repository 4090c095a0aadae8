//! vLLM settles on the method that the draft is for.

use crate::engine::case::{Case, UNTRIED, use_a_release_in};
use crate::engine::vllm::flags::{self, CONFIG};
use crate::engine::vllm::{method, releases};
use crate::finding::{Code, Finding, Fix};
use crate::pair::Method;

/// Whether the launch asks for the draft's own method, and this release does not have it.
pub fn is_refused(case: &mut Case) -> bool {
    let needed = flags::spelling(case.models.draft.method());
    let (settled, _) = method::settled(case.release, case.models);
    let is_refused = settled == needed && !case.release.can("method", needed);
    if is_refused {
        check(case);
    }
    is_refused
}

pub fn check(case: &mut Case) {
    let draft = case.models.draft;
    let config = flags::config(case.flags);
    let needed = flags::spelling(draft.method());
    let fix = Fix::set_method(draft.method());
    let help = format!("set `\"method\": \"{needed}\"`");
    let typed = config.get("method").and_then(|name| name.as_str());
    let (settled, mark) = method::settled(case.release, case.models);
    let name = typed.unwrap_or(&settled);
    if !case.release.can("method", name) {
        let (help, fix) = match case.release.span("method", name) {
            Some(span) => (use_a_release_in(span), case.upgrade_to(span)),
            None => (help, Some(fix)),
        };
        case.report(Code::EngineMethod, format!("has no method `{name}`"), help)
            .fixed_by(fix);
    } else if let Some(name) =
        typed.filter(|name| !name.ends_with("_mtp") && name.parse::<Method>().is_err())
    {
        case.report(
            Code::EngineNotAudited,
            format!("is to run `{name}`, which draftlock does not audit"),
            UNTRIED,
        );
    } else if settled != needed && (mark.is_some() || case.models.pair.intent.method.is_none()) {
        let why = match mark {
            Some(mark) => format!("the draft's name holds `{mark}`"),
            None => "no method is given and the draft's name suggests none".to_owned(),
        };
        let has = if draft.is_head() { "its" } else { "no" };
        let what = format!(
            "runs the method `{settled}` because {why}, but the draft, with {has} `{}`, is for \
             `{needed}`",
            draft.input_projection()
        );
        let overrides =
            matches!(needed, "draft_model" | "mtp") && case.has(releases::NAME_OVERRIDES_METHOD);
        if overrides {
            let help = "rename the draft or its folders: the name wins even over `method`";
            case.report(Code::EngineMethod, what, help);
        } else {
            case.report(Code::EngineMethod, what, help).fixed_by([fix]);
        }
    }
}

pub fn missing_draft(method: Method) -> Finding {
    let code = match method {
        Method::Standalone => Code::EngineFlags,
        _ => Code::PlainModel,
    };
    let message = format!(
        "the method `{}` needs a draft, and the `model` key of {CONFIG} is missing, so the server \
         does not start",
        flags::spelling(method)
    );
    let help = format!("add the `model` key of {CONFIG}, with the draft's repository or folder");
    Finding::new(code, message, help)
}
