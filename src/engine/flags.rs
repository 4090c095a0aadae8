//! An engine's command-line flags and environment, under their usual names.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::flag_syntax::FlagSyntax;
use crate::deploy::data::{self, Node};
use crate::deploy::{Text, is_flag};

#[derive(Clone, Debug, Default)]
pub struct Flags {
    /// In the order given.
    pub given: Vec<Flag>,
    /// Words that belong to no flag.
    pub positional: Vec<Text>,
    pub env: BTreeMap<String, Text>,
}

#[derive(Clone, Debug)]
pub struct Flag {
    /// Its usual name, with any dotted key.
    pub name: String,
    /// Its name as it is written.
    pub typed: Text,
    pub values: Vec<Text>,
    /// Whether its value is in the same word, after `=` or a space.
    pub is_joined: bool,
}

impl Flags {
    pub fn parse(
        syntax: &FlagSyntax,
        arguments: &[String],
        env: &BTreeMap<String, String>,
    ) -> Self {
        let arguments = Vec::from_iter(arguments.iter().map(|word| Text::from(&**word)));
        let variable = |(name, value): (&String, &String)| (name.clone(), Text::from(&**value));
        Self::of(syntax, &arguments, env.iter().map(variable).collect())
    }

    pub fn of(syntax: &FlagSyntax, arguments: &[Text], env: BTreeMap<String, Text>) -> Self {
        let mut flags = Self {
            env,
            ..Self::default()
        };
        for word in arguments {
            if is_flag(word) {
                // In a pair file, a flag and its value are sometimes one string.
                let (name, values) = match word.split_once(['=', ' ']) {
                    Some((name, value)) => (name, vec![word.part(value.trim())]),
                    None => (&**word, Vec::new()),
                };
                flags.given.push(Flag {
                    name: syntax.usual_name(name),
                    typed: word.part(name),
                    is_joined: name.len() < word.len(),
                    values,
                });
            } else if let Some(flag) = flags.given.last_mut() {
                flag.values.push(word.clone());
            } else {
                flags.positional.push(word.clone());
            }
        }
        // The model may also follow a flag that takes one value.
        let takes_one = |name: &str| syntax.spellings.iter().any(|names| names[0] == name);
        for flag in &mut flags.given {
            if flag.values.len() > 1 && takes_one(&flag.name) {
                flags.positional.extend(flag.values.drain(1..));
            }
        }
        flags
    }

    pub fn has(&self, flag: &str) -> bool {
        self.typed(flag).is_some()
    }

    /// With or without dotted keys after its name.
    pub fn has_any_key_of(&self, flag: &str) -> bool {
        self.given.iter().any(|own| own.name.starts_with(flag))
    }

    /// The last one given wins.
    fn last(&self, names: &[&str]) -> Option<&Flag> {
        self.given.iter().rfind(|own| names.contains(&&*own.name))
    }

    pub fn typed(&self, flag: &str) -> Option<&Text> {
        Some(&self.last(&[flag])?.typed)
    }

    pub fn word(&self, flag: &str) -> Option<&Text> {
        self.word_of(&[flag])
    }

    /// The value of a flag that has several names.
    pub fn word_of(&self, names: &[&str]) -> Option<&Text> {
        self.last(names)?.values.first()
    }

    pub fn text(&self, flag: &str) -> Option<&str> {
        self.word(flag).map(Text::as_str)
    }

    /// Those given as `--flag.key value`.
    pub fn dotted_keys(&self, flag: &str) -> Vec<(Text, Node)> {
        let entry = |own: &Flag| {
            own.name.strip_prefix(flag)?.strip_prefix('.')?;
            let (_, key) = own.typed.split_once('.')?;
            let value = own.values.first()?.clone();
            Some((own.typed.part(key), Node::Plain(value)))
        };
        self.given.iter().filter_map(entry).collect()
    }

    /// The keys of a flag that takes JSON, which may hold open values. Dotted keys take the place of
    /// the JSON, and are not merged with it.
    pub fn keys(&self, flag: &str) -> Vec<(Text, Node)> {
        let dotted = self.dotted_keys(flag);
        let json = self.word(flag).filter(|_| dotted.is_empty());
        let root = json.and_then(|text| data::yaml::documents(text).ok()?.pop());
        root.map_or(dotted, |root| root.entries().to_vec())
    }

    pub fn number<T: std::str::FromStr>(&self, flag: &str) -> Option<T> {
        self.text(flag)?.parse().ok()
    }

    /// A length such as `2048`, `2k` or `2Ki`.
    pub fn length(&self, flag: &str, units: &[(&str, f64)]) -> Option<usize> {
        let text = self.text(flag)?;
        let mut scaled = units
            .iter()
            .filter_map(|(suffix, size)| Some((text.strip_suffix(suffix)?, *size)));
        let (digits, size) = scaled.next().unwrap_or((text, 1.0));
        let length = digits.parse::<f64>().ok()? * size;
        (length >= 1.0).then_some(length as usize)
    }

    pub fn object(&self, flag: &str) -> Map<String, Value> {
        let parsed = self
            .text(flag)
            .and_then(|text| serde_json::from_str(text).ok());
        parsed.unwrap_or_default()
    }

    /// Absent if it is empty.
    pub fn variable(&self, name: &str) -> Option<&str> {
        let value = self.env.get(name)?;
        (!value.is_empty()).then_some(value.as_str())
    }

    /// A variable that is set to a spelling of true or false.
    pub fn switch(&self, variable: &str) -> Option<bool> {
        match &*self.env.get(variable)?.to_lowercase() {
            "1" | "true" | "yes" | "y" | "on" => Some(true),
            "0" | "false" | "no" | "n" | "off" => Some(false),
            _ => None,
        }
    }

    /// The arguments again, without those that `is_dropped`.
    pub fn words(&self, is_dropped: impl Fn(&str) -> bool) -> Vec<String> {
        let mut words = Vec::new();
        for flag in self.given.iter().filter(|flag| !is_dropped(&flag.name)) {
            words.push(flag.name.clone());
            words.extend(flag.values.iter().map(Text::to_string));
        }
        words
    }
}

/// A value of `Flags::keys`. A word with no quotes is a string unless it is JSON.
fn json_of(node: &Node) -> Value {
    match node {
        Node::Plain(text) => serde_json::from_str(text).unwrap_or_else(|_| text.as_str().into()),
        Node::String(text) => text.as_str().into(),
        Node::List(items) => items.iter().map(json_of).collect(),
        Node::Map(entries) => Value::Object(object_of(entries)),
    }
}

pub fn object_of(entries: &[(Text, Node)]) -> Map<String, Value> {
    let entry = |(key, value): &(Text, Node)| (key.to_string(), json_of(value));
    entries.iter().map(entry).collect()
}

/// As pydantic reads a switch.
pub fn truth(value: &Value) -> Option<bool> {
    let text = value.as_str().map_or(value.to_string(), str::to_lowercase);
    match &*text {
        "true" | "t" | "yes" | "y" | "on" | "1" => Some(true),
        "false" | "f" | "no" | "n" | "off" | "0" => Some(false),
        _ => None,
    }
}
