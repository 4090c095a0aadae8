//! The build loads both files, and the target gives what the draft reads (src/models).

use crate::checkpoint::{Gguf, Norm};
use crate::engine::ggufs::Ggufs;
use crate::engine::llama_cpp::flags::{PROJECTOR, REPOSITORY};
use crate::engine::{FlagCase, UNTRIED, use_a_release_in};
use crate::finding::{Code, Fix};
use crate::pair::Method;

pub fn check(case: &mut FlagCase, ggufs: Ggufs, method: Method) {
    let Ggufs { target, draft, .. } = ggufs;
    if !loads(case, target) || (ggufs.pair.draft.is_some() && !loads(case, draft)) {
        return;
    }
    match method {
        Method::Standalone => {}
        Method::Nextn if draft.is_an_assistant() => {}
        Method::Nextn => mtp(case, ggufs),
        _ if has(case, "aux", target, "give a draft the hidden states of") => taps(case, ggufs),
        _ => {}
    }
    let release = case.release;
    let is_recurrent = |own: &Gguf| release.can("recurrent", &own.architecture);
    if is_recurrent(target) || is_recurrent(draft) {
        let what =
            "cannot take a rejected draft back out of recurrent layers, and so does not speculate";
        needs(case, "rewinds-recurrent-layers", Code::EngineTarget, what);
    }
    projector(case, target);
}

fn loads(case: &mut FlagCase, gguf: &Gguf) -> bool {
    let (release, file) = (case.release, &gguf.file);
    let splitting = gguf.pre_tokenizer.as_deref();
    if let Some(name) = splitting.filter(|name| !release.can("pre-tokenizer", name)) {
        let span = release.span("pre-tokenizer", name);
        let help = span.map_or("convert it again".to_owned(), use_a_release_in);
        let what = format!("cannot load {file}, since it has no pre-tokenizer `{name:.40}`");
        case.report(Code::EnginePackaging, what, help);
    } else if gguf.is_named_by_a_later_part {
        let what = "loads a split model only by its first part";
        case.report(Code::EnginePackaging, what, format!("name {file}"));
    } else if gguf.lacks_merges && splitting != Some("kimi-k2") {
        let what = format!("cannot load {file}, since its BPE tokenizer has no merges");
        case.report(
            Code::EnginePackaging,
            what,
            "convert it again, with its whole tokenizer",
        );
    }
    has(case, "architecture", gguf, "load")
}

/// Whether the build can do `job` for the file's architecture.
fn has(case: &mut FlagCase, capability: &str, gguf: &Gguf, job: &str) -> bool {
    let (release, name) = (case.release, &gguf.architecture);
    let can = release.can(capability, name);
    if !can {
        let span = release.span(capability, name);
        let help = span.map_or("use another model or method".to_owned(), use_a_release_in);
        let what = format!("cannot {job} the architecture `{name:.40}`, so the server fails");
        case.report(Code::EngineTarget, what, help)
            .fixed_by(span.and_then(|span| release.upgrade_to(span)));
    }
    can
}

fn needs(case: &mut FlagCase, behaviour: &str, code: Code, what: &str) {
    let release = case.release;
    if let Some(span) = release
        .span("does", behaviour)
        .filter(|span| !case.has(*span))
    {
        case.report(code, what, use_a_release_in(span))
            .fixed_by(release.upgrade_to(span));
    }
}

fn mtp(case: &mut FlagCase, ggufs: Ggufs) {
    let draft = ggufs.draft;
    if draft.has_mtp {
        has(case, "mtp", draft, "run the MTP layer of");
    } else {
        let what = format!(
            "does not start with `draft-mtp`, since {} has no MTP layer",
            draft.file
        );
        let help = "a conversion or a quantisation may have left it out; use a file that has it, or \
                    give the layer's own file with `--model-draft`";
        case.report(Code::EngineMethod, what, help);
    }
}

fn taps(case: &mut FlagCase, ggufs: Ggufs) {
    let Some(models) = ggufs.models else { return };
    let layers = models.target.layers;
    let taps = models
        .draft
        .tap_head()
        .map_or_else(Vec::new, |head| head.taps(layers));
    if taps.contains(&(layers as i64)) {
        let what =
            "may give another state than the draft was trained on for a tap after the last layer";
        case.report(Code::EngineNotAudited, what, UNTRIED);
    }
    let Some(head) = models.draft.eagle3() else {
        return;
    };
    if taps.len() != 3 || head.layers != 1 {
        let what =
            "loads only an EAGLE3 draft of one layer and three taps, so the server does not start";
        case.report(
            Code::EngineTaps,
            what,
            "use another draft, or another engine",
        );
    }
    if head.switches.iter().any(|own| own.norm == Norm::BeforeFc) {
        let what = "cannot load a draft that has `norm_before_fc`";
        needs(case, "norms-before-fc", Code::EngineIgnores, what);
    }
}

/// `-hf` fetches a repository's projector by itself.
fn projector(case: &mut FlagCase, target: &Gguf) {
    let flags = case.flags;
    let is_declined = flags.has("--no-mmproj") || flags.has("--no-mmproj-auto");
    let is_fetched = REPOSITORY.value(flags).is_some() && target.has_a_projector_beside_it;
    let has_one = (PROJECTOR.value(flags).is_some() || is_fetched) && !is_declined;
    if has_one && case.release.can("does", "refuses-a-projector") {
        let what = "does not start with both a draft and a multimodal projector";
        let help = "pass `--no-mmproj`, or use a later build";
        case.report(Code::EngineFlags, what, help)
            .fixed_by([Fix::switch_on("--no-mmproj")]);
    }
}
