//! A window that a flag puts on the draft leaves it enough of the context.

use crate::engine::case::{Case, SHORTEST_CHAT};
use crate::engine::sglang::flags::WINDOWS;
use crate::engine::sglang::releases;
use crate::finding::{Code, Fix};
use crate::pair::Method;

pub fn check(case: &mut Case) {
    let draft = case.models.draft;
    let is_honoured = match draft.method() {
        Method::Dflash => true,
        Method::Eagle3 => case.has(releases::WINDOW_FOR_EAGLE3) && !case.models.is_latent(),
        Method::Eagle | Method::Nextn => case.has(releases::WINDOW_FOR_EAGLE),
        Method::Standalone | Method::Dspark => false,
    };
    let mut given = WINDOWS
        .into_iter()
        .filter_map(|flag| Some((flag, case.flags.number::<usize>(flag)?)));
    let Some((flag, window)) = given.next().filter(|_| is_honoured) else {
        return;
    };
    let windows = draft.attention().map(|attention| attention.window);
    let trained = windows.map(|window| window.unwrap_or(usize::MAX)).max();
    if trained
        .into_iter()
        .chain(case.effective.context_length)
        .any(|seen| window >= seen)
    {
        return;
    }
    let what = format!(
        "lets the draft see only its last {window} positions with `{flag}`, and it was \
         trained on more"
    );
    if window < SHORTEST_CHAT {
        case.report(Code::EngineWeakens, what, "remove that flag")
            .fixed_by([Fix::remove_flag(flag)]);
    } else {
        let help = "acceptance may fall beyond that length; measure it on long prompts";
        case.report(Code::EngineShortContext, what, help);
    }
}
