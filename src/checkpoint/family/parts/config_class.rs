//! The class with which transformers reads a family's config: each key's type and default.
//! `tables/config_classes.py` writes the table.

use serde_json::Value;

#[derive(Clone, Copy)]
pub struct ConfigClass(&'static str);

pub struct Key {
    pub name: &'static str,
    /// In Python's words, with `|` between them.
    pub types: &'static str,
    default: Option<f64>,
}

impl ConfigClass {
    /// Absent for a family that we do not know, or that an engine reads with a class of its own.
    pub fn of(family: &str) -> Option<Self> {
        let mut rows = include_str!("config_classes.tsv").lines().skip(1);
        rows.find_map(|row| row.strip_prefix(family)?.strip_prefix('\t'))
            .map(Self)
    }

    pub fn keys(self) -> impl Iterator<Item = Key> {
        self.0.split(' ').filter_map(|entry| {
            let (name, rest) = entry.split_once(':')?;
            let (types, default) = rest.split_once('=').unwrap_or((rest, ""));
            Some(Key {
                name,
                types,
                default: default.parse().ok(),
            })
        })
    }

    /// What a family's class puts for an absent key, where that is a fixed number.
    pub fn default(family: &str, name: &str) -> Option<f64> {
        let mut keys = Self::of(family)?.keys();
        keys.find(|key| key.name == name)?.default
    }
}

impl Key {
    pub fn takes(&self, value: &Value) -> bool {
        let found = match value {
            Value::Null => "null",
            Value::Bool(_) => "bool",
            Value::Number(number) if number.is_f64() => "float",
            Value::Number(_) => "int",
            Value::String(text) if ["NaN", "Infinity", "-Infinity"].contains(&&**text) => "float",
            Value::String(_) => "str",
            Value::Array(_) => "list",
            Value::Object(_) => "dict",
        };
        self.types.split('|').any(|taken| taken == found)
    }
}
