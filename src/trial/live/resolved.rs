//! The dtype, context length and quantisation that the server came to, against the pair's.

use crate::audit::Audit;
use crate::checkpoint::Checkpoint;
use crate::engine::live::Description;
use crate::engine::{Effective, EngineId, Flags, Release, Server};
use crate::finding::{Code, Finding};

const NONE: &str = "none";
/// Values that leave the choice to the engine.
const AUTOMATIC: [&str; 2] = ["auto", "-1"];
/// Engines rename a stored scheme after the kernel that they pick, and keep these parts of its name.
const FORMATS: [&str; 5] = ["awq", "gptq", "fp8", "fp4", "bitsandbytes"];

/// One setting in which they differ.
struct Difference {
    what: &'static str,
    flag: &'static str,
    theirs: String,
    ours: String,
}

/// The pair on its engine, where that is the server's.
struct Named {
    flags: Flags,
    effective: Effective,
    /// What the engine makes of the files when no flag says otherwise.
    by_default: Effective,
}

pub fn compare(audit: &Audit, server: &Server) -> Vec<Finding> {
    let reported = &server.description;
    let named = Named::of(audit, reported.engine());
    let mut differences = Vec::from_iter(quantisation(audit, named.as_ref(), reported));
    if let Some(named) = &named {
        differences.extend(dtype(named, reported));
        differences.extend(context_length(named, reported));
        differences.extend(cache_dtype(audit, named, reported));
    }
    let finding = |difference: Difference| {
        let Difference {
            what, flag, ours, ..
        } = difference;
        let theirs = server.quoted(&difference.theirs);
        let stated = named.as_ref().and_then(|named| named.flags.text(flag));
        // A default is our reading of the engine, and may depend on its hardware.
        let (code, source) = match stated.filter(|value| !AUTOMATIC.contains(value)) {
            Some(_) => (Code::ServerSettings, ""),
            None => (Code::OtherDefaults, " by default"),
        };
        let message = format!("the server's {what} is {theirs}, and the pair's is {ours}{source}");
        let help = format!(
            "start the server as `draftlock export` gives it, or give the pair the server's \
             `{flag}`, in `args` under `[engine]`"
        );
        Finding::new(code, message, help).at(audit.pair.label(&["engine", "args"], "the pair's"))
    };
    differences.into_iter().map(finding).collect()
}

impl Named {
    fn of(audit: &Audit, engine: EngineId) -> Option<Self> {
        let mut release = Release::of(audit.pair.intent.engine.as_ref()?).ok()?;
        // An engine for GGUF files reports only one slot's share of the context, padded.
        let effective = audit
            .on(&release)
            .filter(|_| !release.rules().loads_only_gguf())?;
        let flags = std::mem::take(&mut release.flags);
        let by_default = audit.on(&release)?;
        (engine == release.id()).then_some(Self {
            flags,
            effective,
            by_default,
        })
    }
}

fn dtype(named: &Named, reported: &Description) -> Option<Difference> {
    let automatic = reported
        .reports_precision
        .then_some(&named.by_default.dtype.target);
    let theirs = reported.dtype.as_ref().or(automatic)?;
    let ours = &named.effective.dtype.target;
    (theirs != ours).then(|| Difference {
        what: "dtype",
        flag: "--dtype",
        theirs: theirs.clone(),
        ours: ours.clone(),
    })
}

fn context_length(named: &Named, reported: &Description) -> Option<Difference> {
    let theirs = reported.context_length?;
    let ours = named.effective.context_length?;
    (theirs != ours).then(|| Difference {
        what: "context length",
        flag: reported.terms.context_length_flag,
        theirs: theirs.to_string(),
        ours: ours.to_string(),
    })
}

fn cache_dtype(audit: &Audit, named: &Named, reported: &Description) -> Option<Difference> {
    const FLAG: &str = "--kv-cache-dtype";
    let theirs = reported.cache_dtype.as_ref()?;
    let ours = named.flags.text(FLAG).unwrap_or("auto");
    // A quantised checkpoint may itself ask for a quantised cache.
    let is_the_files_choice = ours == "auto" && audit.target.checkpoint.quantisation.is_some();
    (format_of(theirs) != format_of(ours) && !is_the_files_choice).then(|| Difference {
        what: "KV cache dtype",
        flag: FLAG,
        theirs: theirs.clone(),
        ours: ours.to_owned(),
    })
}

/// The target's, or else the draft's. Even with no engine named, the pair has that of its files.
fn quantisation(
    audit: &Audit,
    named: Option<&Named>,
    reported: &Description,
) -> Option<Difference> {
    if !reported.reports_precision {
        return None;
    }
    let differing = |files: &Checkpoint, theirs: Option<&str>, ours: Option<&Option<String>>| {
        let stored = files.quantisation.as_ref().map(|q| &*q.scheme);
        let ours = ours
            .and_then(Option::as_deref)
            .filter(|scheme| *scheme != "unquant");
        let [theirs, ours] = [theirs, ours].map(|scheme| scheme.or(stored).unwrap_or(NONE));
        let is_same = match (stored, format_of(theirs).zip(format_of(ours))) {
            (Some(_), Some((a, b))) => a == b,
            (Some(_), None) => true,
            (None, _) => theirs.starts_with(ours) || ours.starts_with(theirs),
        };
        (!is_same).then(|| [theirs, ours].map(str::to_owned))
    };
    let ours = named.map(|named| &named.effective.quantisation);
    let theirs = reported.quantisation.as_deref();
    let of_the_draft = reported.draft_quantisation.as_deref();
    let of_target = differing(&audit.target.checkpoint, theirs, ours.map(|q| &q.target));
    // A draft's scheme that only follows the target's has been compared already.
    let of_draft = differing(
        &audit.draft.checkpoint,
        of_the_draft,
        ours.map(|q| &q.draft),
    )
    .filter(|_| of_the_draft != theirs && audit.pair.draft.is_some());
    let (what, flag, [theirs, ours]) = match of_target {
        Some(both) => ("quantisation", "--quantization", both),
        None => (
            "draft quantisation",
            reported.terms.draft_quantisation_flag,
            of_draft?,
        ),
    };
    Some(Difference {
        what,
        flag,
        theirs,
        ours,
    })
}

fn format_of(name: &str) -> Option<&'static str> {
    FORMATS.into_iter().find(|format| name.contains(format))
}
