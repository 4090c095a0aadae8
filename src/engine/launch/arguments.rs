//! What the `args` of an `[engine]` table say of the pair.

use super::launchable::Launchable;
use crate::engine::launcher::Named;
use crate::engine::list::rules_for;
use crate::error::{Error, Result};
use crate::pair::{EngineTable, Pair, Reference, is_gguf};

/// Nothing for an engine whose flags we cannot read.
pub fn named(table: &EngineTable) -> std::result::Result<Option<Named>, String> {
    let engine = Launchable::named(&table.name);
    engine.map(|engine| engine.pair_in(table)).transpose()
}

/// The engine with only those arguments and variables that say nothing of the pair.
pub fn without_the_pair(engine: &EngineTable) -> EngineTable {
    let named = named(engine).ok().flatten();
    let mut env = engine.env.clone();
    if let Some(own) = Launchable::named(&engine.name).filter(|_| named.is_some()) {
        env.retain(|name, _| own.id().engine().flag_of_variable(name).is_none());
    }
    EngineTable {
        env,
        args: named.map_or_else(|| engine.args.clone(), |named| named.rest),
        ..engine.clone()
    }
}

/// Gives the arguments that count a block's drafted tokens the length of a new tree.
pub fn restate_the_length(engine: &mut EngineTable, draft_tokens: usize) {
    let launchable = Launchable::named(&engine.name);
    let flags = launchable.map_or(&[][..], |own| own.launcher.pair_flags.drafted_tokens);
    let drafted = draft_tokens.saturating_sub(1);
    let mut is_a_value = false;
    for word in &mut engine.args {
        if is_a_value {
            *word = drafted.to_string();
        } else if let Some((flag, _)) = word.split_once('=').filter(|(own, _)| flags.contains(own))
        {
            *word = format!("{flag}={drafted}");
        }
        is_a_value = flags.contains(&word.as_str());
    }
}

/// Whether the engine's arguments name a method, be it one that we know or not.
pub fn has_a_method(engine: &EngineTable) -> bool {
    matches!(named(engine), Ok(Some(named)) if named.has_a_method)
}

/// Whether the pair names the models that its engine's GGUF files were made from, so that the
/// engine's arguments are about other files.
fn is_served_converted(pair: &Pair) -> bool {
    let names_a_gguf = match &pair.target {
        Reference::Hub { repo, .. } => repo.gguf.is_some(),
        Reference::Folder { path, .. } => is_gguf(&path.to_string_lossy()),
    };
    let loads_ggufs = rules_for(pair).is_some_and(|rules| rules.loads_only_gguf());
    loads_ggufs && !names_a_gguf && !pair.is_launch_line
}

/// Takes the method and the tree from the engine's arguments, where only they give them.
pub fn absorb(mut pair: Pair) -> Result<Pair> {
    if is_served_converted(&pair) {
        return Ok(pair);
    }
    let label = pair.label(&["engine", "args"], "here");
    let fault =
        |cause: String| Error::input(format!("the engine's `args`: {cause}")).at(label.clone());
    let named = pair
        .intent
        .engine
        .as_ref()
        .map(named)
        .transpose()
        .map_err(fault)?;
    let Some(named) = named.flatten() else {
        return Ok(pair);
    };
    if !pair.is_launch_line
        && [
            &named.target,
            &named.revision,
            &named.draft,
            &named.draft_revision,
        ]
        .iter()
        .any(|n| n.is_some())
    {
        return Err(fault("they name a model or a revision".to_owned())
            .help("those belong under [target] and [draft]"));
    }
    if !named.fills(&mut pair.intent) {
        let error = fault("they give another method or tree than the pair file".to_owned());
        return Err(error.help("keep `method` and [tree], and remove those flags"));
    }
    Ok(pair)
}
