//! A pair file's settings as a record holds them, and back again.

use std::path::Path;

use crate::engine::launch;
use crate::finding::{Code, Finding};
use crate::pair::{Engine, ModelTable, PairFile, check_revision, parse_hub, relative_path};
use crate::support::difference::{self, Difference};
use crate::support::secrets::{self, publishable};
use crate::support::text::join;

/// In one spelling, and without secrets or absolute paths.
pub fn as_recorded(settings: &PairFile, folder: Option<&Path>) -> PairFile {
    let mut file = settings.clone();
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
    file.engine = file.engine.as_ref().map(Engine::publishable);
    if let Some(evidence) = &mut file.evidence {
        evidence.url = secrets::redact(&evidence.url);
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

/// Where the pair file is at odds with a record's. `[[allow]]` and `[[mode]]` are left out: they say
/// what is asked of a record, and not what was deployed or tested.
pub fn disagreements(recorded: &PairFile, settings: &PairFile, folder: &Path) -> Vec<Difference> {
    let established = |file: PairFile| PairFile {
        schema_version: None,
        allow: Vec::new(),
        mode: Vec::new(),
        ..file
    };
    let present = as_recorded(settings, Some(folder));
    difference::between(&established(recorded.clone()), &established(present))
}

/// `recorded`, with what it leaves out put back from `local` wherever that has the same setting.
pub fn with_local_values(recorded: &PairFile, local: &PairFile) -> PairFile {
    let (mut file, twin) = (recorded.clone(), as_recorded(local, None));
    if file.evidence == twin.evidence {
        file.evidence.clone_from(&local.evidence);
    }
    for allow in &mut file.allow {
        if let Some(index) = twin.allow.iter().position(|other| other == allow) {
            allow.clone_from(&local.allow[index]);
        }
    }
    if let (Some(engine), Some(local), Some(twin)) = (&mut file.engine, &local.engine, &twin.engine)
    {
        let flag_before =
            |words: &[String], at: usize| at.checked_sub(1).map(|at| words[at].clone());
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
    file
}

/// Whether `old` has a secret or a folder that `new` lacks, and that no record could give back.
pub fn loses_local_values(old: &PairFile, new: &PairFile) -> bool {
    fn values(engine: &Engine) -> impl Iterator<Item = &String> {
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

/// Names the arguments and variables of `engine` that still lack a secret or a folder.
pub fn left_out_of(engine: &Engine, holder: &str) -> Option<Finding> {
    let is_cut = |text: &str| secrets::is_redacted(text) || secrets::lacks_folders(text);
    let words = engine
        .args
        .iter()
        .enumerate()
        .filter(|(_, word)| is_cut(word));
    let flags = words.filter_map(|(at, _)| {
        let flag = engine.args[..=at]
            .iter()
            .rfind(|word| word.starts_with('-'))?;
        flag.split(['=', ' ']).next().map(str::to_owned)
    });
    let variables = engine.env.iter().filter(|(_, value)| is_cut(value));
    let mut names: Vec<String> = flags
        .chain(variables.map(|(name, _)| name.clone()))
        .collect();
    names.dedup();
    (!names.is_empty()).then(|| {
        let message = format!(
            "{holder} lacks the folder or secret in {}, which a record does not keep",
            join(names)
        );
        let help =
            "fill it in from version control, or from a pair.toml.before-NNNN beside the pair file";
        Finding::new(Code::LeftOut, message, help)
    })
}
