//! Values as Python's `str` and `json.dumps` write them.

use std::fmt::{self, Write};
use std::sync::{Arc, LazyLock};

use minijinja::value::{Kwargs, Object, ObjectRepr, Rest, ValueKind, ValueOrKwargs, from_args};
use minijinja::{Error, State, Value};
use regex::{Captures, Regex};

use super::error::failure;

/// What Python escapes in a string that it shows, and minijinja does not.
static UNPRINTABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[\p{C}\p{Z}--\x20]").expect("the pattern is a constant"));

/// A number that Python writes with an exponent, and minijinja's `~` and `join` would write out.
#[derive(Debug)]
pub struct Float(pub f64);

impl Float {
    pub fn value(number: f64) -> Value {
        if float(number).contains('e') {
            Value::from_object(Self(number))
        } else {
            number.into()
        }
    }
}

impl Object for Float {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&float(self.0))
    }
}

/// Python gives up at about a thousand.
const MOST_DEPTH: usize = 200;

/// Charges a template for what it writes: a list that holds another twice costs a few steps to make,
/// and doubles this text.
struct Printer<'a, 'b, 'c> {
    state: &'a State<'b, 'c>,
    text: String,
    /// Absent for Python's own notation.
    json: Option<JsonStyle>,
    separators: [String; 2],
    indent: Option<String>,
}

#[derive(Clone, Copy)]
struct JsonStyle {
    ensure_ascii: bool,
    sort_keys: bool,
}

pub fn string(state: &State, value: &Value) -> Result<Value, Error> {
    match value.kind() {
        ValueKind::String => Ok(value.clone()),
        ValueKind::Undefined => Ok("".into()),
        _ => Printer::new(state).print(value),
    }
}

/// transformers' filter, which unlike Jinja's own escapes no HTML and keeps the order of keys.
pub fn to_json(
    state: &State,
    value: &Value,
    arguments: Rest<ValueOrKwargs>,
) -> Result<Value, Error> {
    let arguments = arguments.into_values();
    let (in_order, named): (&[Value], Kwargs) = from_args(&arguments)?;
    let mut in_order = in_order.iter().cloned();
    let mut argument = |name| {
        let given = in_order.next().or(named.get::<Option<Value>>(name)?);
        Ok::<_, Error>(given.filter(|value| !value.is_none()))
    };
    let is_true = |value: Option<Value>| value.is_some_and(|value| value.is_true());
    let ensure_ascii = is_true(argument("ensure_ascii")?);
    let indent = argument("indent")?;
    let separators = argument("separators")?;
    let sort_keys = is_true(argument("sort_keys")?);
    named.assert_all_used()?;

    let mut printer = Printer::new(state);
    printer.json = Some(JsonStyle {
        ensure_ascii,
        sort_keys,
    });
    if let Some(indent) = indent {
        let width = indent.as_usize().unwrap_or(0);
        state.consume_fuel(width as u64)?;
        printer.indent = Some(
            indent
                .as_str()
                .map_or_else(|| " ".repeat(width), str::to_owned),
        );
        printer.separators[0] = ",".to_owned();
    }
    if let Some(separators) = separators {
        for (place, separator) in printer.separators.iter_mut().enumerate() {
            let given = separators.get_item_by_index(place)?;
            *separator = given
                .as_str()
                .map(str::to_owned)
                .ok_or_else(|| failure("`separators` takes two strings"))?;
        }
    }
    printer.print(value)
}

impl<'a, 'b, 'c> Printer<'a, 'b, 'c> {
    fn new(state: &'a State<'b, 'c>) -> Self {
        Self {
            state,
            text: String::new(),
            json: None,
            separators: [", ".to_owned(), ": ".to_owned()],
            indent: None,
        }
    }

    fn print(mut self, value: &Value) -> Result<Value, Error> {
        self.value(value, 0)?;
        Ok(self.text.into())
    }

    fn push(&mut self, text: &str) -> Result<(), Error> {
        self.state.consume_fuel(1 + text.len() as u64 / 4)?;
        self.text += text;
        Ok(())
    }

    fn value(&mut self, value: &Value, depth: usize) -> Result<(), Error> {
        if depth > MOST_DEPTH {
            return Err(failure("a value is nested too deeply to be written"));
        }
        let text = match (value.kind(), self.json) {
            (ValueKind::Map | ValueKind::Seq | ValueKind::Iterable, _) => {
                return self.container(value, depth);
            }
            (ValueKind::Number, _) if !value.is_integer() => float(f64::try_from(value.clone())?),
            _ if value.downcast_object_ref::<Float>().is_some() => value.to_string(),
            (ValueKind::Undefined, None) => "Undefined".to_owned(),
            (_, None) => shown(value),
            (ValueKind::String, Some(style)) => quoted(&value.to_string(), style.ensure_ascii),
            (ValueKind::None, _) => "null".to_owned(),
            (ValueKind::Bool | ValueKind::Number, _) => value.to_string().to_lowercase(),
            (kind, _) => return Err(failure(format!("{kind} cannot be written as JSON"))),
        };
        self.push(&text)
    }

    fn container(&mut self, value: &Value, depth: usize) -> Result<(), Error> {
        let is_map = value.kind() == ValueKind::Map;
        let is_tuple = self.json.is_none() && value.is_tuple();
        let mut items = Vec::new();
        for item in value.try_iter()? {
            self.state.consume_fuel(1)?;
            items.push(item);
        }
        if is_map && self.json.is_some_and(|style| style.sort_keys) {
            items.sort();
        }
        let (opening, closing) = match (is_map, is_tuple) {
            (true, _) => ("{", "}"),
            (_, true) if items.len() == 1 => ("(", ",)"),
            (_, true) => ("(", ")"),
            _ => ("[", "]"),
        };
        let [between, after_key] = self.separators.clone();
        self.push(opening)?;
        for (place, item) in items.iter().enumerate() {
            if place > 0 {
                self.push(&between)?;
            }
            self.new_line(depth + 1)?;
            // JSON's keys are strings.
            let quote = if is_map && self.json.is_some() && item.as_str().is_none() {
                "\""
            } else {
                ""
            };
            self.text += quote;
            self.value(item, depth + 1)?;
            self.text += quote;
            if is_map {
                self.push(&after_key)?;
                self.value(&value.get_item(item)?, depth + 1)?;
            }
        }
        if !items.is_empty() {
            self.new_line(depth)?;
        }
        self.push(closing)
    }

    fn new_line(&mut self, depth: usize) -> Result<(), Error> {
        let Some(indent) = self.indent.clone() else {
            return Ok(());
        };
        self.push("\n")?;
        (0..depth).try_for_each(|_| self.push(&indent))
    }
}

fn float(number: f64) -> String {
    let scientific = format!("{number:e}");
    let parts = scientific.split_once('e');
    match parts.and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) if !(-4..16).contains(&power) => format!("{digits}e{power:+03}"),
        _ => format!("{number:?}"),
    }
}

fn shown(value: &Value) -> String {
    let escape = |found: &Captures| match found[0].chars().next().map_or(0, u32::from) {
        code @ ..=0xff => format!("\\x{code:02x}"),
        code @ ..=0xffff => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    };
    UNPRINTABLE
        .replace_all(&format!("{value:?}"), escape)
        .into_owned()
}

fn quoted(text: &str, ensure_ascii: bool) -> String {
    let json = serde_json::Value::from(text).to_string();
    if !ensure_ascii {
        return json;
    }
    json.encode_utf16().fold(String::new(), |mut ascii, unit| {
        match u8::try_from(unit) {
            Ok(byte @ ..=b'~') => ascii.push(byte.into()),
            _ => write!(ascii, "\\u{unit:04x}").expect("a string takes any text"),
        }
        ascii
    })
}
