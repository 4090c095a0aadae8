//! Whether a server speculates as the record says: its method and its tree.

use super::difference::{Difference, Setting};
use super::expected::Expected;
use crate::engine::launch::{self, Deployed};
use crate::engine::{Flags, method_name};
use crate::pair::{Method, TreeTable};

pub fn differences(expected: &Expected, server: &Deployed) -> Vec<Difference> {
    let stated = &server.reading.stated;
    let is_on = expected.record.deployment.draft.is_some();
    let switch = (is_on != stated.switch.is_some()).then(|| {
        let recorded = if is_on { "on" } else { "off" };
        let found = stated.switch.as_ref();
        Difference::new(Setting::Speculation, Some(recorded.to_owned()), found)
    });
    if !is_on && switch.is_none() {
        return Vec::new();
    }
    let all = switch.into_iter().chain(method(expected, server));
    all.chain(tree(expected, server)).collect()
}

fn method(expected: &Expected, server: &Deployed) -> Option<Difference> {
    let stated = &server.reading.stated;
    let found = &stated.method;
    let engine = server.reading.engine.engine();
    // A method that a pair file cannot name is among the engine's arguments.
    let own = expected
        .engine
        .as_ref()
        .filter(|own| launch::has_a_method(own));
    let flags = own.map(|own| Flags::parse(engine.flags(), &own.args, &own.env));
    let typed = flags.and_then(|flags| (engine.reader().stated)(&flags).method);
    let recorded = expected.launch().speculation.map(|speculation| {
        let unnamed = typed.filter(|typed| typed.parse::<Method>().is_err());
        unnamed.map_or(speculation.method.to_string(), |typed| typed.to_string())
    });
    let is_same = |(recorded, found): (&str, &str)| {
        let methods = recorded.parse().ok().zip(found.parse().ok());
        let mut aliases = methods.zip(engine.rules()).into_iter();
        // An engine may have a word of its own for a method.
        [method_name(found), stated.method_name.clone()].contains(&method_name(recorded))
            || aliases.any(|((one, other), rules)| rules.is_alias(one, other))
    };
    // An old build may have no name for the one method that it runs.
    let launchable = server.reading.launchable();
    let written = launchable.and_then(|own| own.written(&expected.launch(), &own.table()));
    if written.is_some_and(|own| own.speculates && !own.has_a_method) {
        return Some(Difference::new(
            Setting::Method,
            None,
            Some(found.as_ref()?),
        ));
    }
    let both = recorded.as_deref().zip(found.as_deref());
    (!both.map_or(recorded.is_none() && found.is_none(), is_same))
        .then(|| Difference::new(Setting::Method, recorded, found.as_ref()))
}

fn tree(expected: &Expected, server: &Deployed) -> Vec<Difference> {
    let stated = &server.reading.stated;
    let recorded = expected.record.deployment.tree;
    let written = server
        .reading
        .launchable()
        .and_then(|engine| Some(engine.written(&expected.launch(), &engine.table())?.tree));
    let whole = recorded.map(|tree| TreeTable::default().or(tree.effective));
    let whole = written.or(whole).unwrap_or_default();
    // What the audit left to the engine, the server may leave to it too.
    let rules = server.reading.engine.engine().rules();
    let may_choose = expected.engine.is_some() && rules.is_some_and(|own| own.chooses_a_tree());
    let declared = recorded.filter(|_| may_choose).map(|tree| tree.declared);
    let wanted = declared.unwrap_or(whole);
    let is_known = stated.tree.iter().flatten().all(|n| n.value.is_some());
    if is_known && [whole, wanted].contains(&stated.tree_table()) {
        return Vec::new();
    }
    let settings = [
        (Setting::Steps, wanted.steps),
        (Setting::Topk, wanted.topk),
        (Setting::DraftTokens, wanted.draft_tokens),
    ];
    let differing = settings.into_iter().zip(&stated.tree);
    let differing = differing
        .filter(|((_, wanted), found)| found.as_ref().map(|count| count.value) != wanted.map(Some));
    let mut differences = Vec::from_iter(differing.map(|((setting, wanted), found)| {
        let found = found.as_ref().map(|count| &count.text);
        Difference::new(setting, wanted.map(|n| n.to_string()), found)
    }));
    if written.is_none() && whole.topk > Some(1) {
        let remedy = format!(
            "{} drafts one chain; `{} --topk 1` tests and records one",
            server.reading.engine,
            expected.command("upgrade")
        );
        differences
            .iter_mut()
            .for_each(|own| own.remedy = Some(remedy.clone()));
    }
    differences
}
