//! A pair file's settings as a record holds them, and back again.

mod first_release;

use std::path::Path;

use super::Record;
use crate::engine::launch;
use crate::finding::{Code, Finding};
use crate::pair::{
    Allow, EngineTable, ModelTable, Pair, PairFile, check_revision, parse_hub, relative_path,
};
use crate::support::difference::{self, Difference};
use crate::support::secrets::{self, REDACTED, publishable};
use crate::support::text::{join, some_of};

/// In one spelling, and without secrets, absolute paths, or where the pair is deployed.
pub fn as_recorded(settings: &PairFile, folder: Option<&Path>) -> PairFile {
    let mut file = settings.clone().deployed_as(PairFile::default());
    if let Some(Ok(Some(named))) = file.engine.as_ref().map(launch::named) {
        named.fills(&mut file);
    }
    let relative = |path: &mut String| {
        if Path::new(path).is_absolute() {
            let from_here = folder.and_then(|folder| relative_path(Path::new(path), folder).ok());
            *path = from_here.unwrap_or_else(|| publishable(path));
        }
    };
    for table in [&mut file.target].into_iter().chain(&mut file.draft) {
        table.path.iter_mut().for_each(relative);
        spell_plainly(table);
    }
    file.test.prompts.iter_mut().for_each(relative);
    file.engine = file.engine.as_ref().map(EngineTable::publishable);
    if let Some(evidence) = &mut file.evidence {
        evidence.url = secrets::redact_value("url", &evidence.url);
    }
    let reasons = file.allow.iter_mut().map(|allow| &mut allow.reason);
    for reason in reasons.chain(file.disabled.as_mut().map(|off| &mut off.reason)) {
        *reason = publishable(reason);
    }
    file
}

fn spell_plainly(table: &mut ModelTable) {
    match table.repo.as_deref().map(parse_hub) {
        Some(Ok((repo, inline))) => {
            let own = table
                .revision
                .as_deref()
                .and_then(|r| check_revision(r).ok());
            (table.repo, table.revision) = (Some(repo.to_string()), own.or(inline));
        }
        _ => table.repo = table.repo.as_deref().map(secrets::redact),
    }
}

/// Takes from a record that has just been read the secrets that an earlier release left in it.
pub fn hide_secrets(record: &mut Record) {
    let file = &mut record.pair_file;
    for engine in file.engine.iter_mut().chain(&mut record.deployment.engine) {
        *engine = engine.redacted();
    }
    if let Some(evidence) = &mut file.evidence {
        evidence.url = secrets::redact_value("url", &evidence.url);
    }
    let reasons = file
        .allow
        .iter_mut()
        .map(|allow| &mut allow.reason)
        .chain(file.disabled.as_mut().map(|off| &mut off.reason))
        .chain(&mut record.reason);
    let findings = record
        .findings
        .iter_mut()
        .flat_map(|finding| finding.allowed.iter_mut().chain([&mut finding.message]));
    for text in reasons.chain(findings) {
        *text = secrets::redact(text);
    }
}

impl Record {
    /// Whether its pair file had this entry.
    pub fn has_allow(&self, entry: &Allow) -> bool {
        self.pair_file.allow.iter().any(|old| {
            (&old.code, &old.mode) == (&entry.code, &entry.mode)
                && is_recorded_as(&entry.reason, &old.reason)
        })
    }
}

/// Whether a record, of any release, would hold the reason `typed` as `recorded`.
fn is_recorded_as(typed: &str, recorded: &str) -> bool {
    let at_first = secrets::without_folders(&first_release::redact(typed));
    let recorded = secrets::redact(recorded);
    recorded == publishable(typed) || recorded == secrets::redact(&at_first)
}

/// The record's engine and the pair file's, each as `reduce` leaves it. A setting for which the
/// record has only a placeholder cannot be seen to change.
fn comparable(
    recorded: &EngineTable,
    own: &EngineTable,
    reduce: fn(&EngineTable) -> EngineTable,
) -> [EngineTable; 2] {
    let mut present = own.publishable();
    let at_first = first_release::engine(own);
    if reduce(recorded).args == reduce(&at_first).args {
        present.args = at_first.args;
    }
    let env = at_first.env.into_iter();
    present
        .env
        .extend(env.filter(|(name, value)| recorded.env.get(name) == Some(value)));
    [reduce(recorded), reduce(&present)]
}

/// The flags and variables of `own` with a setting for which `recorded` has only a placeholder.
pub fn recorded_as_placeholders(recorded: &EngineTable, own: &EngineTable) -> Vec<String> {
    let today = own.publishable();
    let mut at_first = first_release::engine(own);
    let hides_more =
        |old: &str, new: &str| old.matches(REDACTED).count() > new.matches(REDACTED).count();
    for (old, new) in at_first.args.iter_mut().zip(&today.args) {
        if !(hides_more(old, new) && recorded.args.contains(old)) {
            *old = new.replace(REDACTED, "");
        }
    }
    at_first.env.retain(|name, old| {
        hides_more(old, &today.env[name]) && recorded.env.get(name) == Some(&*old)
    });
    at_first.holders_of(|value| value.contains(REDACTED))
}

/// Where the pair file is at odds with a record's. `[[allow]]` and `[[mode]]` are left out: they say
/// what is asked of a record, and not what was deployed or tested.
pub fn disagreements(recorded: &PairFile, settings: &PairFile, folder: &Path) -> Vec<Difference> {
    let established = |file: PairFile| PairFile {
        schema_version: None,
        allow: Vec::new(),
        mode: Vec::new(),
        ..file
    };
    let mut was = established(recorded.clone());
    let mut is = established(as_recorded(settings, Some(folder)));
    if let Some((recorded, own)) = recorded.engine.as_ref().zip(settings.engine.as_ref()) {
        let reduce = if has_a_key_in_clear(own) {
            without_secrets
        } else {
            launch::as_served
        };
        [was.engine, is.engine] = comparable(recorded, own, reduce).map(Some);
    }
    if let Some((recorded, own)) = recorded.disabled.as_ref().zip(settings.disabled.as_ref())
        && is_recorded_as(&own.reason, &recorded.reason)
    {
        is.disabled.clone_from(&was.disabled);
    }
    if let Some((recorded, own)) = recorded.evidence.as_ref().zip(settings.evidence.as_ref())
        && recorded.url == secrets::redact_value("url", &first_release::redact(&own.url))
    {
        is.evidence.clone_from(&was.evidence);
    }
    difference::between(&was, &is)
}

/// While the arguments hold a key, no change to them is taken for harmless: another address or log
/// setting changes where that key is exposed.
fn has_a_key_in_clear(engine: &EngineTable) -> bool {
    !secrets::without_secret_flags(&engine.args).1.is_empty()
        && engine.args != engine.redacted().args
}

fn without_secrets(engine: &EngineTable) -> EngineTable {
    engine.without_secrets().0
}

/// The note for a pair whose engine differs from its record's only in ways that serve the same.
pub fn harmless_change(record: &Record, pair: &Pair) -> Option<Finding> {
    let recorded = record.pair_file.engine.as_ref()?;
    let own = pair.intent.engine.as_ref()?;
    let differences = |reduce| {
        let [was, is] = comparable(recorded, own, reduce);
        difference::between(&was, &is)
    };
    let all = differences(without_secrets);
    let is_harmless = !has_a_key_in_clear(own) && differences(launch::as_served).is_empty();
    (is_harmless && !all.is_empty()).then(|| {
        let message = format!(
            "since record {}, the engine has changed {}, which serves the same pair in the same way",
            record.number,
            some_of(&all)
        );
        let help = "nothing is needed; `draftlock lock` records the change";
        Finding::new(Code::HarmlessChange, message, help).at(pair.label(&["engine"], "here"))
    })
}

/// `recorded`, with what it leaves out put back from `local` wherever that has the same setting.
pub fn with_local_values(recorded: &PairFile, local: &PairFile) -> PairFile {
    let mut file = recorded.clone();
    let twin = as_recorded(local, None);
    if file.evidence == twin.evidence {
        file.evidence.clone_from(&local.evidence);
    }
    for allow in &mut file.allow {
        if let Some(index) = twin.allow.iter().position(|other| other == allow) {
            allow.clone_from(&local.allow[index]);
        }
    }
    if let (Some(engine), Some(local)) = (&mut file.engine, &local.engine) {
        for twin in [local.publishable(), first_release::engine(local)] {
            put_back(engine, local, &twin);
        }
    }
    file
}

/// `twin` is `local` as a record would hold it.
fn put_back(engine: &mut EngineTable, local: &EngineTable, twin: &EngineTable) {
    let flag_before = |words: &[String], at: usize| at.checked_sub(1).map(|at| words[at].clone());
    if engine.image == twin.image {
        engine.image.clone_from(&local.image);
    }
    let written = engine.args.clone();
    let mut unused: Vec<usize> = (0..twin.args.len()).collect();
    for (at, word) in engine.args.iter_mut().enumerate() {
        let is_twin = |other: &usize| {
            let is_same_flag = word.starts_with('-')
                || flag_before(&twin.args, *other) == flag_before(&written, at);
            twin.args[*other] == *word && is_same_flag
        };
        if let Some(found) = unused.iter().position(is_twin) {
            word.clone_from(&local.args[unused.remove(found)]);
        }
    }
    for (name, value) in &mut engine.env {
        if twin.env.get(name) == Some(value) {
            value.clone_from(&local.env[name]);
        }
    }
}

/// Whether `old` has a secret or a folder that `new` lacks, and that no record could give back.
pub fn loses_local_values(old: &PairFile, new: &PairFile) -> bool {
    fn values(engine: &EngineTable) -> impl Iterator<Item = &String> {
        engine.args.iter().chain(engine.env.values())
    }
    old.engine.as_ref().is_some_and(|engine| {
        let recorded = engine.publishable();
        let mut local = values(engine)
            .zip(values(&recorded))
            .filter(|(own, recorded)| own != recorded);
        local.any(|(own, _)| !new.engine.iter().flat_map(values).any(|kept| kept == own))
    })
}

/// Names the arguments and variables of `engine` that still lack a folder, or a setting that the
/// first release took for a secret. A secret is not missed: its place is the server's environment.
pub fn left_out_of(engine: &EngineTable, holder: &str) -> Option<Finding> {
    // Too long for a count, so that it is a secret wherever one is likely.
    const ANY_VALUE: &str = "123456789012";
    let mut filled = engine.clone();
    for value in filled.args.iter_mut().chain(filled.env.values_mut()) {
        *value = value.replace(REDACTED, ANY_VALUE);
    }
    let has_a_placeholder = |value: &str| value.contains(REDACTED);
    let secret = filled.redacted().holders_of(has_a_placeholder);
    let taken_for_one = first_release::engine(&filled).holders_of(has_a_placeholder);
    let mut names = engine.holders_of(has_a_placeholder);
    names.retain(|name| taken_for_one.contains(name) && !secret.contains(name));
    names.extend(engine.holders_of(secrets::lacks_folders));
    (!names.is_empty()).then(|| {
        let message = format!(
            "{holder} lacks the folder or value in {}, which the record does not keep",
            join(names)
        );
        let help =
            "fill it in from version control, or from a pair.toml.before-NNNN beside the pair file";
        Finding::new(Code::LeftOut, message, help)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_that_was_taken_for_a_secret_is_named_and_a_secret_is_not() {
        let own: EngineTable = toml::from_str(
            "name = 'vllm'\nargs = ['--api-key', 'a', '--hf-overrides', '{\"rows_per_token\": 4}']\n\
             env = { HF_TOKEN = 'b', TOKEN_ORDER = 'sorted' }",
        )
        .unwrap();
        let names = recorded_as_placeholders(&first_release::engine(&own), &own);
        assert_eq!(names, ["--hf-overrides", "TOKEN_ORDER"]);
        assert!(recorded_as_placeholders(&own.publishable(), &own).is_empty());
    }
}
