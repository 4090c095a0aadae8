//! What Python's Jinja does, where minijinja would do something else.

use minijinja::value::{Kwargs, Tuple, ValueKind, from_args};
use minijinja::{Environment, Error, ErrorKind, State, Value};
use minijinja_contrib::pycompat;

use super::printing;

pub fn install(env: &mut Environment) {
    minijinja_contrib::add_to_environment(env);
    env.set_unknown_method_callback(method);
    env.set_formatter(|output, state, value| {
        let text = printing::string(state, value)?;
        Ok(output.write_str(text.as_str().unwrap_or_default())?)
    });
    env.add_filter("string", printing::string);
    env.add_filter("tojson", printing::to_json);
    // An undefined value is an empty sequence, and `none` is no sequence at all.
    let has_items = |value: &Value| {
        use ValueKind::{Iterable, Map, Seq, String, Undefined};
        matches!(value.kind(), Iterable | Map | Seq | String | Undefined)
    };
    env.add_test("iterable", has_items);
    env.add_test("sequence", has_items);
    env.add_test("number", |value: &Value| {
        matches!(value.kind(), ValueKind::Number | ValueKind::Bool)
    });
}

pub fn failure(cause: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, cause.to_string())
}

fn method(state: &mut State, value: &Value, name: &str, args: &[Value]) -> Result<Value, Error> {
    match (value.as_str(), name) {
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

fn split(state: &State, text: &str, from_the_end: bool, args: &[Value]) -> Result<Value, Error> {
    let (mark, most, named): (Option<&str>, Option<i64>, Kwargs) = from_args(args)?;
    let mark = mark.or(named.get("sep")?);
    let most = most.or(named.get("maxsplit")?);
    named.assert_all_used()?;
    if mark == Some("") {
        return Err(failure("empty separator"));
    }
    let most = most.and_then(|most| usize::try_from(most).ok());
    let (mut pieces, mut rest) = (Vec::new(), text);
    loop {
        let cut = match (mark, from_the_end) {
            (Some(mark), false) => rest.split_once(mark),
            (Some(mark), true) => rest.rsplit_once(mark),
            (None, false) => {
                rest = rest.trim_start();
                rest.split_once(char::is_whitespace)
            }
            (None, true) => {
                rest = rest.trim_end();
                rest.rsplit_once(char::is_whitespace)
            }
        };
        let Some((before, after)) = cut.filter(|_| Some(pieces.len()) != most) else {
            break;
        };
        let piece;
        (piece, rest) = match from_the_end {
            true => (after, before),
            false => (before, after),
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
