//! The shard index lists the files of the MTP layer, since engines load no others.

use super::{Skip, Subject, not_portable};
use crate::engine::sglang::releases::UNINDEXED_MTP;
use crate::engine::{EngineId, Release};
use crate::finding::{Code, Finding};
use crate::support::text::join;

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let draft = subject.draft;
    let Some(unindexed) = draft
        .unindexed_mtp
        .as_ref()
        .filter(|_| draft.is_inside_a_model)
    else {
        return Ok(());
    };
    let loads = |release: &Release| {
        let is_spared =
            |(class, span): &(&str, _)| draft.architecture() == Some(class) && release.has(*span);
        release.id() == EngineId::Sglang
            && unindexed.files == ["mtp.safetensors"]
            && UNINDEXED_MTP.iter().any(is_spared)
    };
    let (files, index) = (join(&unindexed.files), unindexed.index);
    let fault = |who: &str| {
        let message =
            format!("{who} load the MTP tensors in {files}, since {index} does not list that file");
        let help = format!("add each tensor of {files} to the `weight_map` of {index}");
        Finding::new(Code::NoMtp, message, help)
    };
    let named = Release::named_by(subject.pair);
    findings.extend(match named {
        Some(release) => (!loads(&release)).then(|| fault(&format!("{release} does not"))),
        None if loads(&EngineId::Sglang.newest()) => Some(not_portable(fault("vLLM does not"))),
        None => Some(fault("engines do not")),
    });
    Ok(())
}
