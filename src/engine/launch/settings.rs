//! A server's flags, each under one name however it was spelled.

use std::collections::BTreeMap;

use serde_json::Value;

use super::arguments::without_the_pair;
use super::harmless::as_served;
use super::launchable::Launchable;
use crate::engine::launcher::{Launch, Named};
use crate::pair::EngineTable;

pub struct FlagValue {
    /// The usual name of the spelling that was used.
    pub name: String,
    /// Dotted keys are one JSON object.
    pub words: Vec<String>,
}

impl Launchable {
    /// What the line that we would write for `launch` says, with the further flags of `table`.
    pub fn written(self, launch: &Launch, table: &EngineTable) -> Option<Named> {
        let args = self.arguments_for(launch, table)?;
        let table = self.table();
        self.pair_in(&EngineTable { args, ..table }).ok()
    }

    /// Whether `flag` is one of those that name the pair of `launch`.
    pub fn names_the_pair_in(self, flag: &str, launch: &Launch) -> bool {
        let arguments = self.arguments_for(launch, &self.table());
        arguments.is_some_and(|words| words.iter().any(|word| word == flag))
    }

    fn arguments_for(self, launch: &Launch, table: &EngineTable) -> Option<Vec<String>> {
        let flags = self.flags(&without_the_pair(table).args);
        let words = (self.launcher.command)(launch, &flags).ok()?;
        let is_an_argument = |word: &String| word.starts_with("--") || *word == launch.target.name;
        Some(words[words.iter().position(is_an_argument)?..].to_vec())
    }

    /// The flags of `table` that say nothing of the pair, and bear on how `launch` is served.
    pub fn further_flags(
        self,
        launch: &Launch,
        table: &EngineTable,
    ) -> Option<BTreeMap<String, FlagValue>> {
        self.pair_in(table).ok()?;
        let args = self.written(launch, table)?.rest;
        let served = as_served(&EngineTable {
            args,
            ..self.table()
        });
        let mut all: BTreeMap<String, FlagValue> = BTreeMap::new();
        for flag in self.flags(&served.args).given {
            let mut path = flag.name.split('.');
            let name = path.next().unwrap_or_default().to_owned();
            let mut aliases = self.launcher.harmless.aliases.iter();
            let names = aliases.find(|names| names.split(' ').any(|alias| alias == name));
            let key = names.and_then(|names| names.split(' ').next());
            // Of a switch and its opposite, the last wins.
            if let Some(switch) = name.strip_prefix("--") {
                let positive = switch.strip_prefix("no-");
                all.remove(&positive.map_or(format!("--no-{switch}"), |on| format!("--{on}")));
            }
            let entry = all.entry(key.unwrap_or(&name).to_owned());
            let words = Vec::new();
            let own = entry.or_insert(FlagValue { name, words });
            let values = Vec::from_iter(flag.values.iter().map(ToString::to_string));
            own.take(&Vec::from_iter(path), values);
        }
        Some(all)
    }
}

impl FlagValue {
    fn take(&mut self, keys: &[&str], values: Vec<String>) {
        if keys.is_empty() {
            if self.words != values {
                self.words.extend(values);
            }
            return;
        }
        let mut object = Value::from(self.object().unwrap_or_default());
        let mut inner = &mut object;
        for key in keys {
            if !inner.is_object() {
                *inner = Value::Null;
            }
            inner = &mut inner[key.replace('-', "_")];
        }
        *inner = json_or_string(&values.join(" "));
        self.words = vec![object.to_string()];
    }

    pub fn object(&self) -> Option<serde_json::Map<String, Value>> {
        match &self.words[..] {
            [word] => serde_json::from_str(word).ok(),
            _ => None,
        }
    }
}

pub fn json_or_string(word: &str) -> Value {
    serde_json::from_str(word).unwrap_or_else(|_| word.into())
}
