//! The pair file of the corrected pair.

use std::path::Path;

use serde_json::{Map, Value};

use super::output::DRAFT_FOLDER;
use crate::audit::{Audit, Opened};
use crate::deploy::is_flag;
use crate::engine::{self, launch};
use crate::error::Result;
use crate::finding::{Code, Finding, Fix, Side};
use crate::pair::{EngineTable, ModelTable, PairFile, Reference, TreeTable, relative_path};
use crate::support::text::join;
use crate::workflow::upgrade::pinned;

/// The original's settings, pinned and with their paths from `folder`; and a warning if they lack
/// its secrets.
pub fn carried_over(
    audit: &Audit,
    folder: &Path,
    prompts: Option<&Path>,
    is_copied: bool,
) -> Result<(PairFile, Option<Finding>)> {
    let pair = &audit.pair;
    let mut intent = pair.intent.clone();
    let model = |side, reference: &Reference, opened: &Opened| {
        let copies = pair.intent.copies(side);
        pinned(reference, &opened.source.origin, folder).map(|table| ModelTable { copies, ..table })
    };
    intent.target = model(Side::Target, &pair.target, &audit.target)?;
    intent.draft = match &pair.draft {
        Some(_) if is_copied => Some(ModelTable {
            // A folder does not show that its files are gated.
            copies: pair.intent.copies(Side::Draft).or(audit
                .draft
                .source
                .is_restricted()
                .then_some(false)),
            ..ModelTable::folder(DRAFT_FOLDER.to_owned())
        }),
        Some(draft) => Some(model(Side::Draft, draft, &audit.draft)?),
        None => None,
    };
    intent.test.prompts = prompts
        .map(|file| relative_path(file, folder))
        .transpose()?;
    if let Some(home) = &pair.folder {
        intent.mounts = intent.mounts.read_in(home).written_in(folder)?;
        for deployment in &mut intent.deployment {
            deployment.file = relative_path(&home.join(&deployment.file), folder)?;
        }
    }
    if pair.is_launch_line && !intent.engine.as_ref().is_some_and(launch::has_a_method) {
        // The line serves a speculator, which gives its own tree.
        let tree = audit.on_the_engine().and_then(|effective| effective.tree);
        intent.tree = tree.map_or(intent.tree, |tree| intent.tree.or(tree));
    }

    let Some(engine) = &pair.intent.engine else {
        return Ok((intent, None));
    };
    let (mut engine, secrets) = launch::without_the_pair(engine).without_secrets();
    for named in audit.named_files() {
        if let Some(path) = named.path.filter(|_| !named.value.starts_with(['/', '~'])) {
            engine.replace_path(&named.value, &relative_path(&path, folder)?);
        }
    }
    intent.engine = Some(engine);
    let left_out = (!secrets.is_empty()).then(|| {
        let message = format!("the pair file leaves out the secrets in {}", join(secrets));
        Finding::new(
            Code::LeftOutOfThePair,
            message,
            "keep them in the server's environment",
        )
    });
    Ok((intent, left_out))
}

/// Does nothing for a fix of a model's files, or of a revision, which is pinned already.
pub fn apply(intent: &mut PairFile, fix: &Fix) {
    match *fix {
        Fix::SetMethod { ref method } => intent.method = method.parse().ok(),
        Fix::SetTree {
            steps,
            topk,
            draft_tokens,
        } => {
            intent.tree = TreeTable {
                steps,
                topk,
                draft_tokens,
            }
        }
        _ => {}
    }
    let Some(table) = &mut intent.engine else {
        return;
    };
    match fix {
        Fix::SetFlag { flag, value } => {
            remove_flag(table, flag);
            if set_in_json(table, flag, value.as_deref()).is_none() {
                table.args.extend([flag].into_iter().chain(value).cloned());
            }
        }
        Fix::SetTree {
            draft_tokens: Some(tokens),
            ..
        } => launch::restate_the_length(table, *tokens),
        Fix::RemoveFlag { flag } => remove_flag(table, flag),
        Fix::SetEnv { name, value } => drop(table.env.insert(name.clone(), value.clone())),
        Fix::RemoveEnv { name } => drop(table.env.remove(name)),
        Fix::SetMethod { .. } => {
            let rules = engine::named(&table.name).and_then(|engine| engine.rules());
            rules
                .into_iter()
                .for_each(|rules| remove_flag(table, &rules.method_flag()));
        }
        Fix::SetTree { .. } => {
            let whole = table.clone();
            let gives_a_tree = |flag: &[String]| {
                let alone = EngineTable {
                    args: flag.to_vec(),
                    ..whole.clone()
                };
                matches!(launch::named(&alone), Ok(Some(named)) if !named.tree.is_empty())
            };
            table.args = flags(&whole)
                .filter(|flag| !gives_a_tree(flag))
                .flatten()
                .cloned()
                .collect();
        }
        _ => {}
    }
}

/// Each under its usual name, with its values.
fn flags(table: &EngineTable) -> impl Iterator<Item = &[String]> {
    table.args.chunk_by(|_, next| !is_flag(next))
}

/// A dotted key would take the place of its flag's JSON, so it goes into that if there is one.
fn set_in_json(table: &mut EngineTable, dotted: &str, value: Option<&str>) -> Option<()> {
    let (flag, key) = dotted.split_once('.')?;
    let place = table.args.iter().rposition(|word| word == flag)?;
    let json = table.args.get_mut(place + 1)?;
    let mut keys: Map<String, Value> = serde_json::from_str(json).ok()?;
    keys.insert(key.to_owned(), value?.parse().unwrap_or(value.into()));
    *json = Value::from(keys).to_string();
    Some(())
}

fn remove_flag(table: &mut EngineTable, unwanted: &str) {
    let is_unwanted = |name: &str| {
        name.strip_prefix(unwanted)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let kept = |flag: &[String]| match flag {
        [name, ..] if is_unwanted(name) => Vec::new(),
        [name, json] if unwanted.starts_with(&format!("{name}.")) => {
            let mut keys: Map<String, Value> = serde_json::from_str(json).unwrap_or_default();
            keys.retain(|key, _| !is_unwanted(&format!("{name}.{key}")));
            let words =
                (!keys.is_empty()).then(|| vec![name.clone(), Value::from(keys).to_string()]);
            words.unwrap_or_default()
        }
        other => other.to_vec(),
    };
    table.args = flags(table).flat_map(kept).collect();
}
