//! Whether a server has the recorded flags and variables, beside those that name the pair.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::difference::{Difference, Setting};
use super::expected::Expected;
use crate::deploy::Text;
use crate::engine::Flags;
use crate::engine::launch::{self, Deployed, FlagValue, json_or_string};
use crate::pair::{EngineTable, TreeShape};
use crate::support::secrets;

/// Nothing if the flags of either cannot be told from those of its pair.
pub fn differences(
    expected: &Expected,
    recorded: &EngineTable,
    server: &Deployed,
) -> Option<Vec<Difference>> {
    let engine = server.reading.launchable()?;
    let found = &server.server().ok()?.table;
    let mut launch = expected.launch();
    // Every engine can write a chain, and the tree is compared apart.
    if let Some(speculation) = &mut launch.speculation {
        speculation.tree = TreeShape {
            topk: 1,
            ..speculation.tree
        };
    }
    let ours = engine.further_flags(&launch, recorded)?;
    let theirs = engine.further_flags(&launch, found)?;
    let given = &server.reading.flags;
    let mut differences = Vec::new();
    for (name, ours, theirs) in side_by_side(&ours, &theirs) {
        let is_shared = engine.names_the_pair_in(name, &launch);
        let object = |flag: Option<&FlagValue>| match flag {
            Some(flag) => flag.object(),
            None => is_shared.then(Map::new),
        };
        let name = theirs.map_or(name, |own| &own.name);
        match object(ours).zip(object(theirs)) {
            Some((ours, theirs)) => differences.extend(of_keys(name, &ours, &theirs, given)),
            None if is_shared => {
                let remedy = "the flag also names the method, so edit it yourself";
                differences
                    .extend(of_a_flag(name, ours, theirs, given).map(|own| own.by_hand(remedy)));
            }
            None => differences.extend(of_a_flag(name, ours, theirs, given)),
        }
    }
    differences.extend(of_variables(recorded, found, given));
    Some(differences)
}

fn of_variables(recorded: &EngineTable, found: &EngineTable, given: &Flags) -> Vec<Difference> {
    let mut found = launch::without_the_pair(found);
    let recorded = &launch::without_the_pair(recorded);
    // A server's table has only the variables that an engine is known to read, and a pair file any.
    let named = given
        .env
        .iter()
        .filter(|(name, _)| recorded.env.contains_key(*name));
    found
        .env
        .extend(named.map(|(name, value)| (name.clone(), value.to_string())));
    let [ours, theirs] = [recorded, &found].map(|table| launch::as_served(table).env);
    let value = |text: &String| Value::from(&**text);
    let all = side_by_side(&ours, &theirs);
    let differing = all.filter(|(_, ours, theirs)| !is_same(ours.map(value), theirs.map(value)));
    let difference = |(name, ours, _): (&String, Option<&String>, _)| {
        Difference::new(
            Setting::Variable(name.clone()),
            ours.cloned(),
            given.env.get(name),
        )
    };
    differing.map(difference).collect()
}

fn side_by_side<'a, T>(
    ours: &'a BTreeMap<String, T>,
    theirs: &'a BTreeMap<String, T>,
) -> impl Iterator<Item = (&'a String, Option<&'a T>, Option<&'a T>)> {
    let names = BTreeSet::from_iter(ours.keys().chain(theirs.keys()));
    names
        .into_iter()
        .map(|name| (name, ours.get(name), theirs.get(name)))
}

fn of_a_flag(
    name: &str,
    ours: Option<&FlagValue>,
    theirs: Option<&FlagValue>,
    given: &Flags,
) -> Option<Difference> {
    let value = |flag: &FlagValue| flag.words.iter().map(|word| json_or_string(word)).collect();
    if is_same(ours.map(value), theirs.map(value)) {
        return None;
    }
    let mut all = given.given.iter();
    let flag = all.rfind(|flag| flag.name.split('.').next() == Some(name));
    // It is there, and its opposite, which is a difference of its own, comes after it.
    let is_a_switch = ours.is_some_and(|own| own.words.is_empty());
    if is_a_switch && theirs.is_none() && flag.is_some_and(|flag| flag.values.is_empty()) {
        return None;
    }
    let found = flag.map(|flag| match &flag.values[..] {
        [] => flag.typed.clone(),
        values => Text::joined(values, "\n"),
    });
    let recorded = ours.map(|flag| flag.words.join("\n"));
    let setting = Setting::Flag(name.to_owned());
    Some(Difference::new(setting, recorded, found.as_ref()))
}

fn of_keys(
    flag: &str,
    ours: &Map<String, Value>,
    theirs: &Map<String, Value>,
    given: &Flags,
) -> Vec<Difference> {
    let written = given.keys(flag);
    let keys = BTreeSet::from_iter(ours.keys().chain(theirs.keys())).into_iter();
    let differing = keys.filter(|key| !is_same(ours.get(*key).cloned(), theirs.get(*key).cloned()));
    let difference = |key: &String| {
        let is_it = |own: &Text| own.replace('-', "_").split('.').next() == Some(key);
        let entry = written.iter().rfind(|(own, _)| *own == **key || is_it(own));
        let found = entry.map(|(own, value)| value.text().unwrap_or(own).clone());
        let found = found.or_else(|| theirs.get(key).map(|value| value.to_string().into()));
        let setting = Setting::Key {
            flag: flag.to_owned(),
            key: key.clone(),
        };
        Difference::new(setting, ours.get(key).map(Value::to_string), found.as_ref())
    };
    differing.map(difference).collect()
}

fn is_same(recorded: Option<Value>, found: Option<Value>) -> bool {
    fn values(recorded: &Value, found: &Value) -> bool {
        match (recorded, found) {
            (Value::Array(ours), Value::Array(theirs)) => {
                ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| values(a, b))
            }
            (Value::Object(ours), Value::Object(theirs)) => {
                let is_there =
                    |(key, own)| theirs.get::<String>(key).is_some_and(|b| values(own, b));
                ours.len() == theirs.len() && ours.iter().all(is_there)
            }
            (Value::String(ours), Value::String(theirs)) => {
                ours == theirs || *ours == secrets::with_folders_hashed(theirs)
            }
            // 0.9 is 0.90, and 1 is 1.0.
            _ if recorded.is_f64() || found.is_f64() => recorded.as_f64() == found.as_f64(),
            _ => recorded == found,
        }
    }
    match (&recorded, &found) {
        (Some(recorded), Some(found)) => values(recorded, found),
        _ => recorded == found,
    }
}
