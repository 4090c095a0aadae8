//! JSON files as Python writes them, with the place of every value.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::fault::damaged;
use super::file_names::CONFIG;
use crate::finding::{Code, Document, Finding, Fix, Label};
use crate::support::limits::{LARGEST_COUNT, LAYERS};
use crate::support::{bounded, sniff};

static STRING_OR_NON_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""(?:[^"\\]|\\.)*"|-?Infinity|NaN"#).expect("the pattern is a constant")
});

#[derive(Clone, Debug)]
pub struct JsonFile {
    pub document: Arc<Document>,
    pub value: Value,
}

/// An object within a file. Its getters treat `null` as absent, as transformers does.
#[derive(Clone, Debug)]
pub struct Section {
    file: Arc<JsonFile>,
    path: Vec<String>,
}

impl JsonFile {
    pub fn parse(document: Document) -> Result<Self, Finding> {
        if let Err(cause) = bounded::check_json(&document.text) {
            let cause = sniff::likely(document.text.as_bytes()).unwrap_or(&cause);
            return Err(damaged(document.side, &document.file, cause));
        }
        let parsed = serde_json::from_str::<Value>(&respelt(&document.text, quoted));
        let document = Arc::new(document);
        match parsed {
            Ok(Value::Object(keys)) if keys.len() == 1 && keys.contains_key("error") => {
                Err(damaged_json(&document, sniff::ERROR_REPLY, 0))
            }
            Ok(value) if value.is_object() => Ok(Self { document, value }),
            Ok(_) => Err(damaged_json(&document, "it is not an object", 0)),
            Err(cause) => {
                let lines = document.text.split_inclusive('\n');
                let before = lines.take(cause.line().saturating_sub(1));
                let offset = before.map(str::len).sum::<usize>() + cause.column().saturating_sub(1);
                let cause = sniff::instead_of_json(document.text.as_bytes(), &cause);
                Err(damaged_json(&document, &cause, offset))
            }
        }
    }

    pub fn root(self) -> Section {
        Section {
            file: Arc::new(self),
            path: Vec::new(),
        }
    }
}

/// The object in a file that is only to be compared.
pub fn json_object(bytes: &[u8]) -> Option<Map<String, Value>> {
    let text = crate::support::text::decode(bytes).ok()?;
    bounded::check_json(&text).ok()?;
    serde_json::from_str(&respelt(&text, quoted)).ok()
}

/// Python writes `NaN`, `Infinity` and `-Infinity`, which JSON does not have.
pub(super) fn respelt(text: &str, spell: fn(&str) -> String) -> String {
    let mut json = String::with_capacity(text.len());
    let mut copied = 0;
    for found in STRING_OR_NON_NUMBER.find_iter(text) {
        if !found.as_str().starts_with('"') {
            json += &text[copied..found.start()];
            json += &spell(found.as_str());
            copied = found.end();
        }
    }
    json + &text[copied..]
}

/// A `Value` cannot hold it as a number. As a string it is no valid size, and parses as an `f64`.
fn quoted(non_number: &str) -> String {
    format!("\"{non_number}\"")
}

fn damaged_json(document: &Arc<Document>, cause: &str, offset: usize) -> Finding {
    let label = Label::new(document, offset..offset + 1, "not valid here");
    damaged(document.side, &document.file, cause).at(label)
}

impl Section {
    fn object(&self) -> Option<&Map<String, Value>> {
        let mut path = self.path.iter();
        path.try_fold(&self.file.value, |value, key| value.get(key))?
            .as_object()
    }

    pub fn root(&self) -> Self {
        Self {
            file: Arc::clone(&self.file),
            path: Vec::new(),
        }
    }

    pub fn is_root(&self) -> bool {
        self.path.is_empty()
    }

    /// The key's whole path in the file, with dots between its parts.
    pub fn path_to(&self, key: &str) -> String {
        [&self.path[..], &[key.to_owned()]].concat().join(".")
    }

    pub fn set(&self, key: &str, value: impl Into<Value>) -> Fix {
        Fix::SetConfigKey {
            side: self.file.document.side,
            key: self.path_to(key),
            value: value.into(),
        }
    }

    pub fn unset(&self, key: &str) -> Fix {
        Fix::RemoveConfigKey {
            side: self.file.document.side,
            key: self.path_to(key),
        }
    }

    /// What removes this whole object, if it is one inside a config.
    pub fn removal(&self) -> Option<Fix> {
        let Document { side, file, .. } = &*self.file.document;
        (file == CONFIG && !self.is_root()).then(|| Fix::RemoveConfigKey {
            side: *side,
            key: self.path.join("."),
        })
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.object()
            .into_iter()
            .flatten()
            .map(|(key, _)| key.as_str())
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.raw(key).filter(|value| !value.is_null())
    }

    /// For where `null` is not as good as absent.
    pub fn raw(&self, key: &str) -> Option<&Value> {
        self.object()?.get(key)
    }

    /// The root of a copy in which `key` has another value. Labels still show the original text.
    pub fn with(&self, key: &str, value: Value) -> Self {
        let mut file = JsonFile::clone(&self.file);
        let object = self
            .path
            .iter()
            .fold(&mut file.value, |value, key| &mut value[key]);
        object[key] = value;
        file.root()
    }

    pub fn section(&self, key: &str) -> Option<Self> {
        self.get(key)?.is_object().then(|| Self {
            file: Arc::clone(&self.file),
            path: [&self.path[..], &[key.to_owned()]].concat(),
        })
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>, Finding> {
        self.typed(key, "true or false", Value::as_bool)
    }

    pub fn positive_number(&self, key: &str) -> Result<Option<f64>, Finding> {
        self.typed(key, "a positive number", |value| {
            value.as_f64().filter(|number| *number > 0.0)
        })
    }

    pub fn count(&self, key: &str) -> Result<Option<usize>, Finding> {
        let expected = format!("a whole number from 1 to {LARGEST_COUNT}");
        self.typed(key, &expected, |value| {
            let count = usize::try_from(whole_number(value)?).ok()?;
            (count > 0).then_some(count)
        })
    }

    /// A whole number from 0, where anything else is as good as absent.
    pub fn index(&self, key: &str) -> Option<usize> {
        usize::try_from(whole_number(self.get(key)?)?).ok()
    }

    pub fn required_count(&self, key: &str) -> Result<usize, Finding> {
        let count = self.count(key)?;
        count.ok_or_else(|| self.bad_value(key, "is absent", "the model's real size"))
    }

    /// The numbers of some layers.
    pub fn whole_numbers(&self, key: &str) -> Result<Option<Vec<i64>>, Finding> {
        let expected = format!("a list of whole numbers, for at most {LAYERS}");
        self.typed(key, &expected, |value| {
            let items = value.as_array().filter(|all| LAYERS.allows(all.len()))?;
            items.iter().map(whole_number).collect()
        })
    }

    fn typed<T>(
        &self,
        key: &str,
        expected: &str,
        read: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<Option<T>, Finding> {
        let wrong = |value: &Value| {
            let value = value.to_string();
            self.bad_value(key, &format!("is {value:.40}"), expected)
        };
        let value = self.get(key);
        value
            .map(|value| read(value).ok_or_else(|| wrong(value)))
            .transpose()
    }

    pub fn bad_value(&self, key: &str, fault: &str, expected: &str) -> Finding {
        let Document { side, file, .. } = &*self.file.document;
        Finding::new(
            Code::BadConfig,
            format!("`{key}` in the {side}'s {file} {fault}"),
            format!("set it to {expected}"),
        )
        .at(self.label(key, "here"))
    }

    /// Points at the value of `key`, if the file has it.
    pub fn label(&self, key: &str, text: impl Into<String>) -> Option<Label> {
        Some(Label::new(&self.file.document, self.span(key)?, text))
    }

    fn span(&self, key: &str) -> Option<Range<usize>> {
        let whole = respelt(&self.file.document.text, |word| "1".repeat(word.len()));
        let mut path = self.path.iter().map(String::as_str).chain([key]);
        let value = path.try_fold(&*whole, |object, key| {
            let fields: HashMap<String, &RawValue> = serde_json::from_str(object).ok()?;
            Some(fields.get(key).copied()?.get())
        })?;
        // A raw value borrows from the text, so its address gives its offset.
        let start = value.as_ptr().addr() - whole.as_ptr().addr();
        Some(start..start + value.len())
    }
}

/// Python also writes whole numbers as `4096.0` or `1e6`.
pub(super) fn whole_number(value: &Value) -> Option<i64> {
    let number = value.as_f64()?;
    (number.fract() == 0.0 && number.abs() <= LARGEST_COUNT as f64).then_some(number as i64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::Side;

    fn parse(text: &str) -> Result<Section, Finding> {
        let document = Document {
            side: Side::Draft,
            file: "config.json".into(),
            title: "config.json".into(),
            text: text.into(),
            verbatim: true,
            line_ends: Default::default(),
        };
        JsonFile::parse(document).map(JsonFile::root)
    }

    #[test]
    fn python_spellings_are_read() {
        let config = parse(r#"{"a": 1e3, "b": null, "c": [NaN, -Infinity], "d": "NaN"}"#).unwrap();
        assert_eq!(config.count("a").unwrap(), Some(1000));
        assert_eq!(config.count("b").unwrap(), None);
        assert_eq!(config.text("d"), Some("NaN"));
    }

    #[test]
    fn what_is_not_finite_keeps_its_value_and_its_place() {
        let text = "{\"limit\": [0.0, Infinity],\r\n \"eps\": NaN, \"n\": 22}";
        let config = parse(text).unwrap();
        let most = config.get("limit").unwrap()[1].as_str().unwrap();
        assert_eq!(most.parse(), Ok(f64::INFINITY));
        assert_eq!(
            config.positive_number("eps").unwrap_err().code,
            Code::BadConfig
        );
        let label = config.label("n", "").unwrap();
        assert_eq!(label.document.text, text);
        assert_eq!(&text[label.span], "22");
    }

    #[test]
    fn impossible_counts_are_findings() {
        for value in ["0", "-1", "1.5", "1e12", "\"8\"", "[8]"] {
            let config = parse(&format!(r#"{{"n": {value}}}"#)).unwrap();
            assert_eq!(config.count("n").unwrap_err().code, Code::BadConfig);
        }
    }

    #[test]
    fn a_label_finds_the_nested_key_and_not_its_namesake() {
        let config = parse("{\"n\": 1,\n \"inner\": {\"n\": 22}}").unwrap();
        let label = config.section("inner").unwrap().label("n", "").unwrap();
        assert_eq!(&label.document.text[label.span.clone()], "22");
        assert_eq!(label.position(), (1, 16));
    }
}
