//! Adds to what a card's front matter says.

use serde_json::{Map, Value};

use crate::checkpoint::card::front_matter;

/// The card with `names` as its `base_model`. Front matter that cannot be read stays, as text.
pub fn with_base_models(card: &str, names: Vec<String>) -> String {
    let parsed = front_matter(card).and_then(|yaml| {
        let keys: Map<String, Value> = serde_saphyr::from_str(yaml).ok()?;
        let (_, body) = card.split_once(&format!("{yaml}\n---"))?;
        Some((keys, body))
    });
    let (mut keys, body) = parsed.unwrap_or((Map::new(), card));
    keys.insert("base_model".to_owned(), names.into());
    // JSON is YAML too.
    let line = |(key, value): (&String, &Value)| {
        if key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) {
            format!("{key}: {value}\n")
        } else {
            format!("{}: {value}\n", Value::from(&**key))
        }
    };
    let lines: String = keys.iter().map(line).collect();
    format!("---\n{lines}---\n\n{}", body.trim_start())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_other_keys_and_the_text_stay() {
        let with = |card| with_base_models(card, vec!["a/b".to_owned()]);
        assert_eq!(
            with("---\nlicense: mit\ntags:\n- x\n---\n# Title\n"),
            "---\nlicense: \"mit\"\ntags: [\"x\"]\nbase_model: [\"a/b\"]\n---\n\n# Title\n"
        );
        assert_eq!(with("Words."), "---\nbase_model: [\"a/b\"]\n---\n\nWords.");
    }
}
