//! The build runs the draft, and by the method that its file is for (common/speculative.cpp).

use crate::checkpoint::Gguf;
use crate::engine::ggufs::Ggufs;
use crate::engine::llama_cpp::draft_files;
use crate::engine::llama_cpp::flags::{DRAFT_REPOSITORY, TYPE};
use crate::engine::llama_cpp::types::{self, spelling};
use crate::engine::{FlagCase, Release, use_a_release_in};
use crate::finding::{Code, Fix};
use crate::pair::Method;
use crate::support::text::{join, nearest};

pub fn check_names(case: &mut FlagCase) {
    let release = case.release;
    let lists = Vec::from_iter(types::lists(case.flags));
    let names = lists.iter().flat_map(|list| list.split(','));
    let mut unknown = names.filter(|name| !release.can("method", name));
    let known = release.names("method");
    // With none, it lacks the flag itself, which another rule says.
    if let Some(name) = unknown.next().filter(|_| !known.is_empty()) {
        let span = release.span("method", name);
        let prefixed = format!("draft-{name}");
        let likely =
            nearest(&prefixed, known.iter().copied()).or(nearest(name, known.iter().copied()));
        let help = match (span, likely) {
            (Some(span), _) => use_a_release_in(span),
            (None, Some(likely)) => format!("did you mean `{likely}`?"),
            (None, None) => format!("use one of {}", join(&known)),
        };
        let what = format!("does not start: it has no `--spec-type {name:.40}`");
        case.report(Code::EngineMethod, what, help)
            .fixed_by(span.and_then(|span| release.upgrade_to(span)));
    } else if lists.iter().any(|list| list.contains(',')) && !release.can("does", "joins-types") {
        let what = "does not start: it takes only one `--spec-type`";
        case.report(Code::EngineMethod, what, "give one, or use a later build");
    }
}

/// A whole model that has an MTP layer can draft in two ways, and the pair says which.
pub fn of_the_file(ggufs: Ggufs) -> Method {
    let Ggufs { pair, draft, .. } = ggufs;
    let wants_mtp = pair.draft.is_none() || pair.intent.method == Some(Method::Nextn);
    match &*draft.architecture {
        "eagle3" => Method::Eagle3,
        "dflash" if draft.has_a_markov_head => Method::Dspark,
        "dflash" => Method::Dflash,
        _ if draft.is_an_assistant() || (draft.has_mtp && !draft.has_first_layer) => Method::Nextn,
        _ if wants_mtp && (draft.has_mtp || pair.draft.is_none()) => Method::Nextn,
        _ => Method::Standalone,
    }
}

/// Gives the draft's method, unless the build does not run it by that.
pub fn check(case: &mut FlagCase, ggufs: Ggufs) -> Option<Method> {
    let (release, pair) = (case.release, ggufs.pair);
    let method = of_the_file(ggufs);
    let wanted = spelling(method);
    let asked = asked(release, ggufs, method);
    // `check_names` has said so.
    if types::asked(case.flags)
        .iter()
        .any(|own| !release.can("method", own))
    {
        return None;
    }
    let running = running(release, ggufs, &asked);
    if running == [wanted] && (asked.is_empty() || asked == running) {
        return Some(method);
    }
    let is_there = (release.can("method", wanted) || method == Method::Standalone)
        && !is_a_stub(release, wanted);
    let what = match (&running[..], &asked[..]) {
        ([], _) if pair.draft.is_none() && ggufs.models.is_some() => return None,
        ([], _) if pair.draft.is_none() => {
            "serves without speculation, since it is given no draft".to_owned()
        }
        _ if !is_there => format!("cannot run the draft, which is for `{wanted}`"),
        ([], _) => {
            format!("loads the draft and never uses it, since no `--spec-type {wanted}` is given")
        }
        (_, []) => format!(
            "takes the draft for `{}`, though it is for `{wanted}`",
            join(&running)
        ),
        _ if running != asked => {
            format!("runs `{}` in place of `{}`", join(&running), join(&asked))
        }
        _ => format!(
            "is to run `{}` with a draft that is for `{wanted}`",
            join(&running)
        ),
    };
    let (help, fix) = match (is_there, pair.draft.is_some()) {
        (_, false) => (
            "name the draft's file with `--model-draft`".to_owned(),
            None,
        ),
        (true, _) => (
            format!("give `--spec-type {wanted}`, and no other type that has a draft"),
            Some(Fix::set_method(method)),
        ),
        (false, _) => {
            let span = release.span("architecture", &ggufs.draft.architecture);
            let span = span
                .filter(|own| !case.has(*own))
                .or(release.span("method", wanted));
            let help = span.map_or("use another draft".to_owned(), use_a_release_in);
            (help, span.and_then(|span| release.upgrade_to(span)))
        }
    };
    case.report(Code::EngineMethod, what, help)
        .at(pair.label(&["method"], "declared here"))
        .fixed_by(fix);
    None
}

/// The types that have a draft. A pair file's method is written on its launch line.
fn asked(release: &Release, ggufs: Ggufs, of_the_file: Method) -> Vec<String> {
    let pair = ggufs.pair;
    let typed = types::asked(&release.flags);
    let mut asked = Vec::from_iter(typed.iter().map(ToString::to_string));
    if !pair.is_launch_line {
        asked.push(spelling(pair.intent.method.unwrap_or(of_the_file)).to_owned());
    }
    asked.retain(|name| !types::is_draftless(name));
    asked.sort();
    asked.dedup();
    asked
}

/// Early builds take the name of EAGLE3, and do nothing for it.
fn is_a_stub(release: &Release, name: &str) -> bool {
    name == spelling(Method::Eagle3) && !release.can("architecture", "eagle3")
}

fn running(release: &Release, ggufs: Ggufs, asked: &[String]) -> Vec<String> {
    let has_a_draft = ggufs.pair.draft.is_some();
    let runs = |name: &&String| {
        let has_its_model = has_a_draft || *name == spelling(Method::Nextn);
        has_its_model && release.can("method", name) && !is_a_stub(release, name)
    };
    let running = Vec::from_iter(asked.iter().filter(runs).cloned());
    let by_itself = if release.can("does", "implies-standalone") {
        Some(spelling(Method::Standalone))
    } else {
        let is_open = ggufs.pair.is_launch_line && TYPE.name_in(&release.flags).is_none();
        detected(release, ggufs.draft)
            .filter(|_| is_open)
            .map(spelling)
    };
    match by_itself.filter(|_| has_a_draft && running.is_empty()) {
        Some(name) => vec![name.to_owned()],
        None => running,
    }
}

/// It looks at the names in a repository, or else into the first part of a file that it has.
fn detected(release: &Release, draft: &Gguf) -> Option<Method> {
    if DRAFT_REPOSITORY.value(&release.flags).is_some() {
        let mut kinds = draft_files::sought(release).into_iter();
        let named = kinds.find(|(word, _)| draft.file.contains(&format!("{word}-")));
        return named.map(|(_, method)| method);
    }
    let looks = release.can("does", "detects-the-type") && types::are_left_open(&release.flags);
    match &*draft.architecture {
        _ if !looks => None,
        "dflash" if draft.has_a_markov_head => Some(Method::Dspark),
        "dflash" => Some(Method::Dflash),
        _ => draft.has_mtp_in_its_first_part.then_some(Method::Nextn),
    }
}
