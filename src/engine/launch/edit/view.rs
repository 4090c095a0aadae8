//! Every setting of one process, to tell what an edit has changed.

use std::collections::HashMap;

use serde_json::Value;

use super::change::{Change, Name};
use crate::deploy::{Download, Model, ProcessSpec, Software, Text};
use crate::engine::launch::deployed::Deployed;
use crate::engine::launch::reading::Reading;
use crate::finding::Side;

/// A server's leader, or one of its workers.
pub struct Process<'a> {
    pub spec: &'a ProcessSpec,
    pub reading: Reading,
}

#[derive(Clone, PartialEq)]
pub struct View {
    settings: HashMap<Name, Vec<String>>,
    /// What no change may touch: the program, and all that could not be read.
    rest: Vec<String>,
    words: usize,
}

impl<'a> Process<'a> {
    pub fn all_of(server: &'a Deployed) -> impl Iterator<Item = Self> {
        let started = &server.started;
        let all = [&started.process].into_iter().chain(&started.copies);
        all.filter_map(|spec| Reading::of(spec).map(|reading| Self { spec, reading }))
    }

    /// Whether the files spell out a flag of it, or leave all to an image or an operator.
    pub fn has_written_words(&self) -> bool {
        let mut flags = self.reading.flags.given.iter();
        flags.any(|flag| !flag.typed.pieces().is_empty())
    }

    pub fn download(&self, side: Side) -> Option<Download> {
        let model = match side {
            Side::Draft => &self.reading.stated.draft,
            _ => &self.reading.stated.target,
        };
        match self.spec.place.model(model.as_ref()?) {
            Model::Download(download) => Some(download),
            _ => None,
        }
    }

    /// The value of any setting but a flag.
    pub fn value(&self, name: &Name) -> Option<Text> {
        let place = &self.spec.place;
        let program = &self.reading.engine.engine().reader().program;
        match name {
            Name::Flag(_) => None,
            Name::Variable(name) => place.environment.get(name).cloned(),
            Name::Image => place.image.clone(),
            Name::Pin => match place.software.iter().rfind(|one| program.comes_with(one))? {
                Software::Package { pin, .. } => pin.clone(),
                Software::Image(_) => None,
            },
            Name::Download(side) => Some(self.download(*side)?.repository),
            Name::DownloadRevision(side) => self.download(*side)?.revision,
        }
    }

    /// The settings that are no flags, with their values.
    pub fn others(&self) -> impl Iterator<Item = (Name, Text)> {
        let variables = self.spec.place.environment.keys().cloned();
        let downloads = [Side::Target, Side::Draft]
            .map(|side| [Name::Download(side), Name::DownloadRevision(side)]);
        let names = variables.map(Name::Variable).chain(downloads.concat());
        let names = names.chain([Name::Image, Name::Pin]);
        names.filter_map(|name| self.value(&name).map(|value| (name, value)))
    }

    pub fn view(&self) -> View {
        let Reading { flags, typed, .. } = &self.reading;
        let strings = |words: &[Text]| Vec::from_iter(words.iter().map(Text::to_string));
        let others = self.others().map(|(name, value)| (name, strings(&[value])));
        let mut settings = HashMap::from_iter(others);
        let last = flags.given.iter().map(|flag| (&*flag.name, &flag.values));
        let mut last: HashMap<_, _> = last.collect();
        last.extend(Some(("", &flags.positional)).filter(|(_, words)| !words.is_empty()));
        for (flag, values) in last {
            settings.extend(by_keys(flag, strings(values)));
        }
        let mut rest = strings(&self.spec.argv[..self.spec.argv.len() - typed.len()]);
        rest.extend(strings(&self.reading.loose));
        rest.extend(self.spec.place.unread.iter().cloned());
        rest.extend(self.reading.unread_config().map(|it| it.path.to_string()));
        View {
            settings,
            rest,
            words: self.reading.arguments.len(),
        }
    }
}

/// A word with no quotes is a string unless it is JSON.
pub fn as_json(word: &str) -> Value {
    serde_json::from_str(word).unwrap_or_else(|_| word.into())
}

/// A flag's JSON and its dotted keys come to the same settings.
fn by_keys(flag: &str, values: Vec<String>) -> Vec<(Name, Vec<String>)> {
    let key = |key: &str, value: &Value| {
        let flag = flag.split('.').next().unwrap_or(flag);
        (Name::Flag(format!("{flag}.{key}")), vec![value.to_string()])
    };
    let json = values.first().filter(|_| values.len() == 1);
    match (flag.split_once('.'), json.map(|word| as_json(word))) {
        (Some((_, name)), Some(value)) => vec![key(&name.replace('-', "_"), &value)],
        (None, Some(Value::Object(keys))) if !keys.is_empty() => {
            Vec::from_iter(keys.iter().map(|(name, value)| key(name, value)))
        }
        _ => vec![(Name::Flag(flag.to_owned()), values)],
    }
}

fn wanted(change: &Change) -> HashMap<Name, Vec<String>> {
    HashMap::from_iter(match (&change.name, change.values.clone()) {
        (_, None) => Vec::new(),
        (Name::Flag(flag), Some(values)) => by_keys(flag, values),
        (name, Some(values)) => vec![(name.clone(), values)],
    })
}

impl View {
    pub fn has(&self, change: &Change) -> bool {
        let mut own = self.settings.clone();
        own.retain(|name, _| change.covers(name));
        own == wanted(change)
    }

    /// A flag that is given twice takes two edits to remove.
    pub fn is_nearer_to(&self, change: &Change, before: &Self) -> bool {
        self.has(change) || (change.values.is_none() && self.words < before.words)
    }

    pub fn is_read_like(&self, before: &Self) -> bool {
        self.rest == before.rest
    }

    /// A setting that an edit for `step` has changed since `before`, and not as one of `changes` asks.
    pub fn stray(&self, before: &Self, step: &Change, changes: &[Change]) -> Option<Name> {
        let is_stray = |name: &&Name| {
            let (old, new) = (before.settings.get(name), self.settings.get(name));
            // A variable changes with the flag that is made from it.
            let carries = matches!((name, old, new), (Name::Variable(_), Some(_), Some(_)))
                && !matches!(step.name, Name::Variable(_));
            let asks = |change: &Change| {
                change.covers(name) && (change.values.is_none() || wanted(change).get(name) == new)
            };
            old != new && !carries && !changes.iter().any(asks)
        };
        let names = before.settings.keys().chain(self.settings.keys());
        names
            .filter(is_stray)
            .min_by_key(ToString::to_string)
            .cloned()
    }
}
