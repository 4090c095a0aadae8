//! Python's methods of strings, lists and dictionaries, where minijinja's differ or are missing.

use std::sync::Arc;

use minijinja::value::{Kwargs, Object, ObjectRepr, Tuple, ValueKind, from_args};
use minijinja::{Error, State, Value};
use minijinja_contrib::pycompat;

use super::error::failure;

/// A method that is named and not called.
#[derive(Debug)]
struct Method;

impl Object for Method {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

pub fn call(state: &mut State, value: &Value, name: &str, args: &[Value]) -> Result<Value, Error> {
    match (value.as_str(), name) {
        (_, "python_attribute" | "python_item") => {
            let (key,): (&str,) = from_args(args)?;
            let item = value.get_attr(key)?;
            let is_hidden = name == "python_attribute" || item.is_undefined();
            Ok(if is_hidden && value.kind() == ValueKind::Map {
                Value::from_object(Method)
            } else {
                item
            })
        }
        (Some(text), "strip") if args.is_empty() => Ok(text.trim_matches(is_space).into()),
        (Some(text), "lstrip") if args.is_empty() => Ok(text.trim_start_matches(is_space).into()),
        (Some(text), "rstrip") if args.is_empty() => Ok(text.trim_end_matches(is_space).into()),
        (Some(text), "splitlines") => {
            let (keeps_ends,): (Option<bool>,) = from_args(args)?;
            let lines = lines(text, keeps_ends == Some(true));
            state.consume_fuel(lines.len() as u64)?;
            Ok(lines.into_iter().map(Value::from).collect())
        }
        (Some(text), "title") => {
            let is_cased = |c: char| c.is_lowercase() || c.is_uppercase();
            let before = [' '].into_iter().chain(text.chars());
            let letters = before.zip(text.chars()).map(|(b, c)| {
                if is_cased(b) {
                    c.to_lowercase().to_string()
                } else {
                    c.to_uppercase().to_string()
                }
            });
            Ok(letters.collect::<String>().into())
        }
        (Some(text), "split" | "rsplit") => split(state, text, name == "rsplit", args),
        (Some(text), "partition" | "rpartition") => {
            let (mark,): (&str,) = from_args(args)?;
            let (found, absent) = match name {
                "partition" => (text.split_once(mark), [text, "", ""]),
                _ => (text.rsplit_once(mark), ["", "", text]),
            };
            let parts = found.map_or(absent, |(before, after)| [before, mark, after]);
            Ok(Tuple::from(parts.map(Value::from)).into())
        }
        (Some(text), "removeprefix" | "removesuffix") => {
            let (end,): (&str,) = from_args(args)?;
            let rest = match name {
                "removeprefix" => text.strip_prefix(end),
                _ => text.strip_suffix(end),
            };
            Ok(rest.unwrap_or(text).into())
        }
        (Some(_), "index" | "rindex") => {
            let finder = name.replace("index", "find");
            let place = pycompat::unknown_method_callback(state, value, &finder, args)?;
            Some(place)
                .filter(|place| place.as_usize().is_some())
                .ok_or_else(|| failure("substring not found"))
        }
        (None, "index") if value.kind() == ValueKind::Seq => {
            let (wanted,): (&Value,) = from_args(args)?;
            let place = value.try_iter()?.position(|item| item == *wanted);
            Ok(place.ok_or_else(|| failure("item not found"))?.into())
        }
        // Nothing can be changed in place, so a copy is as good as the value.
        (None, "copy") if value.as_object().is_some() => Ok(value.clone()),
        _ => pycompat::unknown_method_callback(state, value, name, args),
    }
}

pub fn is_space(character: char) -> bool {
    character.is_whitespace() || ('\x1c'..='\x1f').contains(&character)
}

pub fn lines(mut text: &str, keeps_ends: bool) -> Vec<&str> {
    let is_end =
        |c| matches!(c, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    let mut lines = Vec::new();
    while !text.is_empty() {
        let (line, rest) = text.split_once(is_end).unwrap_or((text, ""));
        let rest = text[line.len()..].strip_prefix("\r\n").unwrap_or(rest);
        lines.push(if keeps_ends {
            &text[..text.len() - rest.len()]
        } else {
            line
        });
        text = rest;
    }
    lines
}

fn split(state: &State, text: &str, from_the_end: bool, args: &[Value]) -> Result<Value, Error> {
    let (mark, most, named): (Option<&str>, Option<i64>, Kwargs) = from_args(args)?;
    let mark = mark.or(named.get("sep")?);
    let most = most.or(named.get("maxsplit")?);
    named.assert_all_used()?;
    if mark == Some("") {
        return Err(failure("empty separator"));
    }
    let most = most.and_then(|most| usize::try_from(most).ok());
    let mut pieces = Vec::new();
    let mut rest = text;
    loop {
        let cut = match (mark, from_the_end) {
            (Some(mark), false) => rest.split_once(mark),
            (Some(mark), true) => rest.rsplit_once(mark),
            (None, false) => {
                rest = rest.trim_start_matches(is_space);
                rest.split_once(is_space)
            }
            (None, true) => {
                rest = rest.trim_end_matches(is_space);
                rest.rsplit_once(is_space)
            }
        };
        let Some((before, after)) = cut.filter(|_| Some(pieces.len()) != most) else {
            break;
        };
        let piece;
        (piece, rest) = if from_the_end {
            (after, before)
        } else {
            (before, after)
        };
        state.consume_fuel(1 + piece.len() as u64 / 64)?;
        pieces.push(Value::from(piece));
    }
    if mark.is_some() || !rest.is_empty() {
        state.consume_fuel(rest.len() as u64 / 64)?;
        pieces.push(rest.into());
    }
    if from_the_end {
        pieces.reverse();
    }
    Ok(pieces.into())
}
