//! Which modules of a pair are judged, and what is said of those that do not fit.

use super::built::{Builder, Fault, Misfit};
use super::place::Place;
use super::row::{Does, Forms, Row};
use super::subject::{Class, Subject};
use crate::checkpoint::modules::{Form, Module};
use crate::checkpoint::quantisation::is_companion;
use crate::checkpoint::{Checkpoint, Kind, Names, family, mtp};
use crate::engine::case::{UNTRIED, use_a_release_after};
use crate::engine::effective::Effective;
use crate::engine::models::Models;
use crate::finding::{Code, Finding, Side};
use crate::support::text::some_of;

/// Loaders pass over an MTP layer's copies of the tables, and convert the indexer's keys.
const LOADED_APART: [&str; 4] = ["embed_tokens", "head", "output", "wk"];
const HEADS: [&str; 3] = [Names::HEAD, "language_model.lm_head.weight", "head.weight"];
const REMOVE: &str = "remove the `quantization_config`: none of these weights is quantised";

/// Of a side's own modules, and of those that a draft borrows.
pub fn faults(forms: &Forms, mut subject: Subject, effective: &Effective) -> Vec<Finding> {
    if (forms.takes_the_targets_scheme)(&subject) {
        let targets = subject.models.target_files.quantisation.as_ref();
        subject.quantisation = targets.or(subject.quantisation);
    }
    if let Some(doubt) = lacked_scheme(subject) {
        return vec![doubt];
    }
    let mut findings = own(forms, subject, effective).unwrap_or_default();
    findings.extend(borrowed(forms, subject, effective));
    findings
}

/// A plugin may add the scheme, so this is only a doubt.
fn lacked_scheme(subject: Subject) -> Option<Finding> {
    let Subject { files, release, .. } = subject;
    let quantisation = files
        .quantisation
        .as_ref()
        .filter(|_| !files.is_inside_a_model)?;
    let known = quantisation
        .known()
        .filter(|known| !known.has_known_tensors)?;
    if known
        .names
        .iter()
        .any(|name| release.can("quantisation", name))
    {
        return None;
    }
    let (side, scheme) = (files.side, &quantisation.scheme);
    let message = format!("{release} does not have the {side}'s scheme, `{scheme}`");
    Some(Finding::new(Code::UnknownQuantisation, message, UNTRIED).at(quantisation.label(None)))
}

fn own(forms: &Forms, subject: Subject, effective: &Effective) -> Option<Vec<Finding>> {
    let builder = Builder::new(forms, subject).filter(is_judged)?;
    let model = subject.model;
    let is_loaded = |module: &Module| match &model.kind {
        Kind::Language => {
            Place::of(&subject, module).layer.is_some() && !mtp::owns(model, module.name)
        }
        _ if module.part() == "lm_head" => effective.head == Side::Draft,
        _ => !LOADED_APART.contains(&module.part()),
    };
    let mut groups: Vec<(Fault, Vec<Module>)> = Vec::new();
    for module in builder.tensors.modules().into_iter().filter(is_loaded) {
        let Some(fault) = builder.fault(&module) else {
            continue;
        };
        let is_alike =
            |other: &Fault| (other.misfit, other.is_sure) == (fault.misfit, fault.is_sure);
        match groups.iter_mut().find(|(other, _)| is_alike(other)) {
            Some((_, modules)) => modules.push(module),
            None => groups.push((fault, vec![module])),
        }
    }
    if groups.is_empty() && subject.has(&["awq", "gptq"]) && is_plain(subject.files) {
        return Some(vec![needless_scheme(&builder)]);
    }
    let findings = groups.iter();
    Some(Vec::from_iter(
        findings.map(|(fault, modules)| finding(&builder, fault, modules)),
    ))
}

/// Engines build the modules of a whole model in too many ways of their own. One is judged if it
/// is dense, or if it is in FP8 and we know its layers.
fn is_judged(builder: &Builder) -> bool {
    let Subject { files, model, .. } = builder.subject;
    let quantisation = builder.quantisation;
    if builder.subject.class() != Class::Whole {
        return !quantisation.spares_every_weight();
    }
    let is_in_fp8 = || model.spec.is_some() && quantisation.is_fp8() && !is_plain(files);
    quantisation.is_for_weights()
        && quantisation.has_known_tensors()
        && (family::is_dense(&model.family) || is_in_fp8())
}

/// Whether it declares a scheme, and nothing at all is stored quantised.
fn is_plain(files: &Checkpoint) -> bool {
    let mut tensors = files.tensors.iter().flat_map(|tensors| &tensors.by_name);
    !files.is_inside_a_model
        && files.quantisation.is_some()
        && tensors.all(|(name, t)| {
            !is_companion(name) && (t.dtype.is_float() || !name.ends_with(".weight"))
        })
}

/// For a plain model with a scheme, where the release goes by the tensors for most modules.
fn needless_scheme(builder: &Builder) -> Finding {
    let Subject { files, release, .. } = builder.subject;
    let quantisation = builder.quantisation;
    let message = format!(
        "the {} declares {} and stores every weight in floating point, so {release} may take \
         some for quantised",
        files.side, quantisation.scheme
    );
    let finding = Finding::new(Code::UnlistedModules, message, REMOVE);
    finding
        .at(quantisation.label(None))
        .fixed_by(quantisation.removal())
}

fn finding(builder: &Builder, fault: &Fault, modules: &[Module]) -> Finding {
    let Subject { files, release, .. } = builder.subject;
    let quantisation = builder.quantisation;
    let first = modules[0];
    let names = Vec::from_iter(modules.iter().map(|module| match module.part() {
        "experts" => format!("the experts such as {}", module.name),
        _ => module.name.to_owned(),
    }));
    let (why, mut help) = explain(builder, fault);
    let mut message = format!(
        "the {} stores the weights of {} as {}, but {why}",
        files.side,
        some_of(&names),
        first.dtype
    );
    let is_needless = is_plain(files);
    if is_needless {
        help = REMOVE.to_owned();
    } else if let Some(row) = fault.row {
        help += &way_out(row);
    }
    let code = match fault.misfit {
        Misfit::UnknownScheme => Code::UnknownQuantisation,
        _ if fault.is_sure => Code::EngineQuantisation,
        _ => {
            message +=
                &format!("; draftlock does not know all that {release} does with this model");
            Code::UnlistedModules
        }
    };
    Finding::new(code, message, help)
        .at(quantisation.label(Some(builder.skipped.key)))
        .at(builder.tensors.label(first.tensor, "as stored"))
        .fixed_by(quantisation.removal().filter(|_| is_needless))
}

/// What goes on from "but", and the help.
fn explain(builder: &Builder, fault: &Fault) -> (String, String) {
    let release = builder.subject.release;
    let scheme = &builder.quantisation.scheme;
    let key = builder.skipped.key;
    let selection = builder.quantisation.selected.as_ref();
    let selection = selection.map_or(&**scheme, |list| list.key);
    let under = fault.known_as.as_ref().map_or(String::new(), |name| {
        format!(" under the engine's names, such as `{name}`")
    });
    let in_float = "use a copy that keeps these modules in floating point".to_owned();
    let quantised = format!("use a copy in which these modules are {scheme} too");
    match fault.misfit {
        Misfit::NotSkipped => (
            format!("`{key}` does not cover them{under}, so {release} takes them for {scheme}"),
            builder.skipped.advice() + if under.is_empty() { "" } else { FUSED_NAMES },
        ),
        Misfit::AlwaysQuantised => (
            format!("{release} takes them for {scheme} whatever `{key}` says"),
            quantised,
        ),
        Misfit::UnknownScheme => (
            format!("draftlock does not know whether {release} takes them for {scheme}"),
            UNTRIED.to_owned(),
        ),
        Misfit::Skipped => (
            format!("`{key}` says to leave them unquantised{under}, and {release} does"),
            format!("remove them from `{key}`"),
        ),
        Misfit::NotSelected => (
            format!(
                "`{selection}` does not cover them{under}, so {release} builds them unquantised"
            ),
            in_float,
        ),
        Misfit::AlwaysFloat => (
            format!("{release} builds them unquantised, and so skips or refuses their weights"),
            in_float,
        ),
        Misfit::ReadRaw => (
            format!("{release} multiplies by their weights as if they were not quantised"),
            in_float,
        ),
        Misfit::OtherForm => (
            format!("{release} builds them for the packed weights of {scheme}"),
            quantised,
        ),
        Misfit::NoInputScale => (
            format!("`activation_scheme` is static, and {release} finds no `input_scale`"),
            "set `activation_scheme` to `dynamic`, or calibrate the model again".to_owned(),
        ),
        Misfit::PartlySkipped => (
            format!("{release} fuses them, and refuses a `{key}` that covers only some"),
            "store and list the parts of `qkv_proj` alike, and those of `gate_up_proj`".to_owned(),
        ),
        Misfit::NoTarget => (
            format!(
                "neither `{selection}` nor `{key}` covers them{under}, which {release} refuses"
            ),
            "cover each under the engine's name for it".to_owned(),
        ),
    }
}

const FUSED_NAMES: &str = ". Use the engine's names, in which `q_proj`, `k_proj` and `v_proj` are \
    `qkv_proj`, and `gate_proj` and `up_proj` are `gate_up_proj`";

/// The end of a help: the release that ends the row, and its source.
fn way_out(row: &Row) -> String {
    let ends = row
        .releases
        .until
        .filter(|_| !matches!(row.does, Does::Names(_)));
    let upgrade = ends.map(|_| format!(", or {}", use_a_release_after(row.releases)));
    format!("{} (see {})", upgrade.unwrap_or_default(), row.source)
}

fn borrowed(forms: &Forms, draft: Subject, effective: &Effective) -> Vec<Finding> {
    let target = draft.models.target;
    let files = draft.models.target_files;
    let Some(tensors) = files.tensors.as_ref().filter(|_| draft.model.is_head()) else {
        return Vec::new();
    };
    let embedding = tensors.module(&target.names.embedding());
    let head = target_head(draft.models);
    let rows = forms.rows_for(&draft);
    let finding = |(part, what, side, module): (_, &str, Side, Option<Module>)| {
        let module = module.filter(|module| side == Side::Target && module.form != Form::Float)?;
        let is_raw = |row: &&&Row| row.does == Does::BorrowsRaw && row.modules.contains(&part);
        let row = rows.iter().find(is_raw)?;
        let message = format!(
            "{} gives the draft the bare weight of the target's {what}, `{}`, which is quantised \
             and stored as {}",
            draft.release, module.name, module.dtype
        );
        let help = format!(
            "use a target whose {what} is in floating point{}",
            way_out(row)
        );
        let finding = Finding::new(Code::EngineQuantisation, message, help);
        Some(finding.at(tensors.label(module.tensor, "as stored")))
    };
    [
        ("lm_head", "output head", effective.head, head),
        ("embed_tokens", "embedding", effective.embedding, embedding),
    ]
    .into_iter()
    .filter_map(finding)
    .collect()
}

/// The target's output head, or the embedding that stands for it.
pub fn target_head(models: Models<'_>) -> Option<Module<'_>> {
    let tensors = models.target_files.tensors.as_ref()?;
    let head = HEADS.into_iter().find_map(|name| tensors.module(name));
    head.or_else(|| tensors.module(&models.target.names.embedding()))
}
