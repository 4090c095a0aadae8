//! The method that the tensors show is the declared one.

use super::{Skip, Subject, model_of, tensors_of};
use crate::checkpoint::{Checkpoint, Kind, Model, Tensors};
use crate::engine::{self, Models, Release, is_alias};
use crate::finding::{Code, Finding, Fix, Label};
use crate::pair::Method;

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    findings.extend(head_as_target(subject.target));
    let draft = model_of(subject.draft)?;
    let shown = draft.method();
    let is_other = |method: &Method| *method != shown && !is_alias(subject.pair, *method, shown);
    let Some(declared) = subject.pair.intent.method.filter(is_other) else {
        return Ok(());
    };
    let models = Models::new(subject.pair, subject.target, subject.draft);
    let served = Release::named_by(subject.pair).zip(models);
    if served.is_some_and(|(release, models)| release.rules().corrects_the_method(&release, models))
    {
        return Ok(());
    }
    // Opening the sides has said that the line lacks its draft.
    if !draft.is_head() && subject.pair.is_launch_line && subject.pair.draft.is_none() {
        return Ok(());
    }
    let (because, label) = evidence(draft, tensors_of(subject.draft)?);
    let fix = match engine::rules_for(subject.pair) {
        Some(rules) if subject.pair.is_deployed() => {
            format!("use `{}`", rules.method_setting(shown))
        }
        Some(rules) => format!(
            "use `{}` (`--method {shown}` here)",
            rules.method_setting(shown)
        ),
        None => format!("set `method = \"{shown}\"` or pass `--method {shown}`"),
    };
    let finding = if draft.is_head() {
        Finding::new(
            Code::MethodMismatch,
            format!(
                "the method is {declared}, but the draft is {}: {because}",
                noun(shown)
            ),
            fix,
        )
        .fixed_by([Fix::set_method(shown)])
    } else {
        Finding::new(
            Code::PlainModel,
            format!("{declared} needs a head, but the draft is an ordinary model: {because}"),
            format!(
                "use {} trained for the target; to draft with this model, {fix}",
                noun(declared)
            ),
        )
    };
    let declaration = subject.pair.label(&["method"], "declared here");
    findings.push(finding.at(declaration).at(label));
    Ok(())
}

fn noun(method: Method) -> &'static str {
    match method {
        Method::Eagle => "an EAGLE head",
        Method::Eagle3 => "an EAGLE3 head",
        Method::Standalone => "an ordinary model",
        Method::Nextn => "an MTP layer",
        Method::Dflash => "a DFlash draft",
        Method::Dspark => "a DSpark draft",
    }
}

pub fn head_as_target(target: &Checkpoint) -> Option<Finding> {
    let model = target
        .model
        .as_ref()
        .filter(|model| model.is_head() && model.bundle().is_none())?;
    let message = format!(
        "the target, {}, is {} and not a language model",
        target.origin,
        noun(model.method())
    );
    let help = "give the full model as the target and the head as the draft";
    let (_, label) = evidence(model, target.tensors.as_ref()?);
    Some(Finding::new(Code::TargetIsHead, message, help).at(label))
}

/// The tensor that decides the method.
fn evidence(model: &Model, tensors: &Tensors) -> (String, Label) {
    let fc = model.input_projection();
    let because = match (&model.kind, tensors.get(&fc)) {
        (Kind::Language, _) => format!("it has no `{fc}` to read the target's hidden states"),
        (Kind::Eagle(_) | Kind::Mtp(_), Some(info)) => {
            format!("`{fc}` is {:?}, for an embedding and one state", info.shape)
        }
        (Kind::Eagle3(_), Some(info)) => {
            format!("`{fc}` is {:?}, for states from several layers", info.shape)
        }
        (Kind::Eagle(_), None) => "its first layer has no input norm".to_owned(),
        (Kind::Dflash(_), _) if model.method() == Method::Dspark => {
            "it has DFlash's layers, and a Markov head or DSpark's class".to_owned()
        }
        (Kind::Dflash(_), _) => {
            format!("its layers take one input, and `{fc}` has a `hidden_norm` after it")
        }
        (Kind::Mtp(mtp), None) => format!("it has MTP norms under `{}`", mtp.prefix),
        (Kind::Assistant(_), _) => {
            "it is a Gemma 4 assistant, which reads its target's state and KV cache".to_owned()
        }
        (Kind::Compiled(_), _) => "its `model_type` is that of a compiled bundle".to_owned(),
        (Kind::Eagle3(_), None) => "its layer reads an embedding beside a state".to_owned(),
    };
    let label = tensors.label(&fc, format!("this shows {}", model.method()));
    (because, label)
}
