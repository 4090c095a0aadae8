//! A draft's modules are stored in the forms that the engines build. An MTP layer is often left in
//! floating point and out of the list of exceptions.

use super::{Skip, Subject, not_portable};
use crate::checkpoint::Checkpoint;
use crate::engine::{self, Models, forms};
use crate::finding::{Code, Finding};

/// With an engine named, its own rule says what comes of this.
pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let models = Models::new(subject.pair, subject.target, subject.draft)
        .filter(|models| models.draft.is_head() && subject.pair.intent.engine.is_none());
    let has_a_gguf = subject.target.gguf.is_some() || subject.draft.gguf.is_some();
    let Some(models) = models.filter(|_| !has_a_gguf) else {
        return Ok(());
    };
    let faults = engine::newest_releases().filter_map(|release| {
        let [_, draft] = forms::Subject::both(&release, models);
        let faults = forms::faults(release.rules().forms(), draft, &release.effective(models));
        Some((release.id(), faults.into_iter().next()?))
    });
    let mut faults = Vec::from_iter(faults);
    let is_everywhere = faults.len() == engine::newest_releases().count();
    let Some((_, mut fault)) = faults.pop() else {
        return Ok(());
    };
    for (other, _) in faults {
        fault.message += &format!("; {other} has such a fault too");
    }
    if fault.code == Code::EngineQuantisation {
        fault.code = Code::UnlistedModules;
    }
    findings.push(if is_everywhere {
        fault
    } else {
        not_portable(fault)
    });
    Ok(())
}

/// For a scheme that no engine is known to have, or that stores the weight `opaque` in its own way.
pub fn unknown_scheme(checkpoint: &Checkpoint, opaque: Option<&str>) -> Option<Finding> {
    let quantisation = checkpoint.quantisation.as_ref()?;
    let side = checkpoint.side;
    let scheme = &quantisation.scheme;
    let unknown = match opaque {
        Some(weight) => {
            format!("whose way of storing `{weight}` and its like draftlock does not know")
        }
        // The target's own MTP layer has been spoken for.
        None if quantisation.known().is_some() || checkpoint.is_inside_a_model => return None,
        None => "which draftlock does not know".to_owned(),
    };
    let format = quantisation.unknown_format.as_ref();
    let format = format.map_or(String::new(), |name| format!(" as `{name:.40}`"));
    let message = format!("the {side} is quantised with `{scheme:.40}`{format}, {unknown}");
    let help = "test the pair on its engine with `--server`, and accept this code with `[[allow]]`";
    Some(Finding::new(Code::UnknownQuantisation, message, help).at(quantisation.label(None)))
}
