//! A config that is being edited. Its keys keep their order.

use serde_json::{Map, Value};

use crate::checkpoint::json::respelt;
use crate::support::text;

/// Python's words for what JSON cannot hold. While the config is a `Value`, each is a string that
/// begins with NUL.
const NON_NUMBERS: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

pub struct ConfigFile(pub Map<String, Value>);

fn disguised(non_number: &str) -> String {
    format!("\"\\u0000{non_number}\"")
}

impl ConfigFile {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let json = respelt(&text::decode(bytes).ok()?, disguised);
        serde_json::from_str(&json).ok().map(Self)
    }

    /// `key` has dots between its parts, and each but the last becomes an object if it is none.
    pub fn set(&mut self, key: &str, value: Value) {
        fn set(object: &mut Map<String, Value>, key: &str, value: Value) {
            let Some((first, rest)) = key.split_once('.') else {
                object.insert(key.to_owned(), value);
                return;
            };
            let entry = object.entry(first).or_insert(Value::Null);
            let mut inner = entry.as_object().cloned().unwrap_or_default();
            set(&mut inner, rest, value);
            *entry = inner.into();
        }
        set(&mut self.0, key, value);
    }

    pub fn unset(&mut self, key: &str) -> Option<Value> {
        let mut parts = key.split('.');
        let last = parts.next_back()?;
        let object = parts.try_fold(&mut self.0, |outer, part| {
            outer.get_mut(part)?.as_object_mut()
        });
        object?.shift_remove(last)
    }

    pub fn text(&self) -> String {
        let restore = |json: String, word| json.replace(&disguised(word), word);
        NON_NUMBERS.into_iter().fold(text::json(&self.0), restore)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_not_edited_keeps_its_value_and_its_place() {
        let text =
            r#"{"z": -Infinity, "word": "NaN", "eps": 1.0, "inner": null, "gone": {"a": 1}}"#;
        let mut config = ConfigFile::parse(text.as_bytes()).unwrap();
        config.set("inner.taps", [1].into());
        config.unset("gone.a");
        config.unset("no.such.key");
        let written: String = config.text().split_whitespace().collect();
        assert_eq!(
            written,
            r#"{"z":-Infinity,"word":"NaN","eps":1.0,"inner":{"taps":[1]},"gone":{}}"#
        );
    }
}
