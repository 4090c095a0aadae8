//! An engine's command-line flags and environment, under their usual names.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::flag_syntax::FlagSyntax;
use crate::deploy::is_flag;

#[derive(Clone, Debug, Default)]
pub struct Flags {
    /// Each flag with the words that follow it, in the order given.
    pub given: Vec<(String, Vec<String>)>,
    /// Words that belong to no flag.
    pub positional: Vec<String>,
    pub env: BTreeMap<String, String>,
}

impl Flags {
    pub fn parse(
        syntax: &FlagSyntax,
        arguments: &[String],
        env: &BTreeMap<String, String>,
    ) -> Self {
        let mut flags = Self {
            env: env.clone(),
            ..Self::default()
        };
        for word in arguments {
            if is_flag(word) {
                // In a pair file, a flag and its value are sometimes one string.
                let (name, value) = match word.split_once(['=', ' ']) {
                    Some((name, value)) => (name, vec![value.trim().to_owned()]),
                    None => (&**word, Vec::new()),
                };
                flags.given.push((syntax.usual_name(name), value));
            } else if let Some((_, values)) = flags.given.last_mut() {
                values.push(word.clone());
            } else {
                flags.positional.push(word.clone());
            }
        }
        // The model may also follow a flag that takes one value.
        let takes_one = |name: &str| syntax.spellings.iter().any(|names| names[0] == name);
        for (_, values) in flags
            .given
            .iter_mut()
            .filter(|(name, values)| values.len() > 1 && takes_one(name))
        {
            flags.positional.extend(values.drain(1..));
        }
        flags
    }

    pub fn has(&self, flag: &str) -> bool {
        self.given.iter().any(|(name, _)| name == flag)
    }

    /// With or without dotted keys after its name.
    pub fn has_any_key_of(&self, flag: &str) -> bool {
        self.given.iter().any(|(name, _)| name.starts_with(flag))
    }

    /// The last one given wins.
    pub fn text(&self, flag: &str) -> Option<&str> {
        let (_, values) = self.given.iter().rfind(|(name, _)| name == flag)?;
        values.first().map(String::as_str)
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
        (!value.is_empty()).then_some(value)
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
        let kept = self.given.iter().filter(|(name, _)| !is_dropped(name));
        kept.flat_map(|(name, values)| [name].into_iter().chain(values))
            .cloned()
            .collect()
    }
}
