//! The shard index lists the files of the MTP layer, since engines load no others.

use super::engine::weighed;
use super::{Skip, Subject, not_portable};
use crate::engine::{self, Release};
use crate::finding::{Code, Finding, Fix, Side};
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
    let skips = |release: &Release| {
        !release
            .rules()
            .loads_unindexed(release, draft, &unindexed.files)
    };
    let files = join(&unindexed.files);
    let index = unindexed.index;
    let side = if draft.origin == subject.target.origin {
        Side::Target
    } else {
        Side::Draft
    };
    let fault = |who: &str| {
        let message =
            format!("{who} load the MTP tensors in {files}, since {index} does not list that file");
        let help = format!("add each tensor of {files} to the `weight_map` of {index}");
        Finding::new(Code::NoMtp, message, help).fixed_by([Fix::RebuildIndex { side }])
    };
    let table = subject.pair.intent.engine.as_ref();
    if let Some((table, release)) =
        table.zip(Release::named_by(subject.pair).filter(|own| own.loads(draft)))
    {
        let on = |release: &Release| skips(release).then(|| fault(&format!("{release} does not")));
        findings.extend(weighed(table, &release, |own| Vec::from_iter(on(own))));
    } else if engine::newest_releases().all(|release| skips(&release)) {
        findings.push(fault("engines do not"));
    } else if let Some(release) = engine::newest_releases().find(skips) {
        findings.push(not_portable(fault(&format!("{} does not", release.id()))));
    }
    Ok(())
}
