//! Where two documents differ, key by key.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

/// One key, with dots between its levels. A side on which it is absent or null has no value.
pub struct Difference {
    pub key: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to] = [&self.from, &self.to].map(|value| value.as_deref().unwrap_or("nothing"));
        write!(f, "`{}` from {from} to {to}", self.key)
    }
}

pub fn between<T: Serialize>(from: &T, to: &T) -> Vec<Difference> {
    let [from, to] = [from, to].map(|side| serde_json::to_value(side).unwrap_or_default());
    let mut found = Vec::new();
    collect("", &from, &to, &mut found);
    found
}

fn collect(key: &str, from: &Value, to: &Value, found: &mut Vec<Difference>) {
    let is_same_number = from.as_f64().is_some() && from.as_f64() == to.as_f64();
    if from == to || is_same_number {
        return;
    }
    if [from, to]
        .iter()
        .all(|side| side.is_object() || side.is_null())
    {
        let keys = |side: &Value| {
            side.as_object()
                .map_or_else(Vec::new, |o| o.keys().cloned().collect())
        };
        let added = keys(to)
            .into_iter()
            .filter(|inner| from.get(inner).is_none());
        for inner in keys(from).into_iter().chain(added) {
            let dot = if key.is_empty() { "" } else { "." };
            collect(
                &format!("{key}{dot}{inner}"),
                &from[&inner],
                &to[&inner],
                found,
            );
        }
        return;
    }
    let text = |value: &Value| match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    };
    found.push(Difference {
        key: key.to_owned(),
        from: text(from),
        to: text(to),
    });
}
