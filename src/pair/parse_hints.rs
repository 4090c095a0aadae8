//! Says what is wrong in a pair file, and what was probably meant.

use schemars::schema_for;
use serde_json::Value;

use super::PairFile;
use crate::support::text;

/// serde names the Rust type that it expected.
pub fn in_plain_words(message: &str) -> String {
    match message.rsplit_once(", expected ") {
        Some((found, "usize" | "u32")) => {
            format!("{found}, expected a whole number from 0, with no quotes")
        }
        Some((found, "f64")) => format!("{found}, expected a number, with no quotes"),
        _ => message.to_owned(),
    }
}

/// For serde's "invalid type: integer `1`, expected a string", where the value is a secret.
pub fn without_the_value(message: &str) -> String {
    match message
        .rsplit_once(", expected ")
        .filter(|_| message.starts_with("invalid "))
    {
        Some((_, expected)) => format!("invalid value, expected {expected}"),
        None => message.to_owned(),
    }
}

/// For serde's "unknown field `a`, expected one of `b`, `c`".
pub fn advice(message: &str) -> Option<String> {
    let mut quoted = message
        .strip_prefix("unknown field `")?
        .split('`')
        .step_by(2);
    let typed = quoted.next()?;
    let known = Vec::from_iter(quoted);
    let places = places_of(typed);
    // `top_k` is a key of a mode, and in a tree it is a slip for `topk`.
    let is_respelt = known
        .iter()
        .any(|key| key.replace('_', "") == typed.replace('_', ""));
    if places.is_empty() || is_respelt {
        Some(format!("did you mean `{}`?", text::nearest(typed, known)?))
    } else {
        Some(format!("`{typed}` belongs {}", places.join(" or ")))
    }
}

/// Where a pair file does take this key.
fn places_of(key: &str) -> Vec<String> {
    let schema = schema_for!(PairFile).to_value();
    let keys_of = |property: &Value| {
        let forms = [property, &property["anyOf"][0], &property["items"]];
        let pointer = forms.iter().find_map(|form| form["$ref"].as_str())?;
        schema
            .pointer(pointer.strip_prefix('#')?)?
            .get("properties")
    };
    let top = schema["properties"].as_object().into_iter().flatten();
    let place = |(name, property): (&String, &Value)| match keys_of(property) {
        None => (name == key).then(|| "at the top, above every table".to_owned()),
        Some(keys) if property.get("items").is_some() => {
            keys.get(key).map(|_| format!("under [[{name}]]"))
        }
        Some(keys) => keys.get(key).map(|_| format!("under [{name}]")),
    };
    top.filter_map(place).collect()
}
