//! The method that the tensors show is the declared one.

use super::{Skip, Subject, model_of, tensors_of};
use crate::checkpoint::{Checkpoint, Kind, Model, Tensors};
use crate::finding::{Code, Finding, Label};

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    findings.extend(head_as_target(subject.target));
    let draft = model_of(subject.draft)?;
    let shown = draft.method();
    let Some(declared) = subject.pair.intent.method.filter(|method| *method != shown) else {
        return Ok(());
    };
    let (because, label) = evidence(draft, tensors_of(subject.draft)?);
    let mend = format!("set `method = \"{shown}\"` or pass `--method {shown}`");
    let finding = if draft.is_head() {
        Finding::new(
            Code::MethodMismatch,
            format!("the method is {declared}, but the draft is an {shown} head: {because}"),
            mend,
        )
    } else {
        Finding::new(
            Code::PlainModel,
            format!("{declared} needs a head, but the draft is an ordinary model: {because}"),
            format!(
                "use an {declared} head trained for the target; to draft with this model, {mend}"
            ),
        )
    };
    let declaration = subject.pair.label(&["method"], "declared here");
    findings.push(finding.at(declaration).at(label));
    Ok(())
}

pub fn head_as_target(target: &Checkpoint) -> Option<Finding> {
    let model = target.model.as_ref().filter(|model| model.is_head())?;
    let message = format!(
        "the target, {}, is an {} head and not a language model",
        target.origin,
        model.method()
    );
    let help = "give the full model as the target and the head as the draft";
    let (_, label) = evidence(model, target.tensors.as_ref()?);
    Some(Finding::new(Code::TargetIsHead, message, help).at(label))
}

/// The tensor that decides the method.
fn evidence(model: &Model, tensors: &Tensors) -> (String, Label) {
    let fc = model.names.fc();
    let because = match (&model.kind, tensors.get(&fc)) {
        (Kind::Language, _) => format!("it has no `{fc}` to take in the target's states"),
        (Kind::Eagle { .. }, Some(info)) => {
            format!("`{fc}` is {:?}, for an embedding and one state", info.shape)
        }
        (Kind::Eagle3(_), Some(info)) => {
            format!("`{fc}` is {:?}, for states from several layers", info.shape)
        }
        (Kind::Eagle { .. }, None) => "its first layer has no input norm".to_owned(),
        (Kind::Eagle3(_), None) => "its layer reads an embedding beside a state".to_owned(),
    };
    let label = tensors.label(&fc, format!("this shows {}", model.method()));
    (because, label)
}
