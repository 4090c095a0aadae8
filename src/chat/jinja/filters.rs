//! Filters and tests as Python's Jinja has them, where minijinja's differ or are missing.

use std::sync::Arc;

use minijinja::value::{
    Enumerator, Kwargs, Object, ObjectRepr, Rest, ValueKind, ValueOrKwargs, from_args,
};
use minijinja::{Environment, Error, State, Value, context, filters};

use super::error::failure;
use super::methods::{is_space, lines};
use super::printing::{self, Float};

pub fn install(env: &mut Environment) {
    minijinja_contrib::add_to_environment(env);
    // Its layout is not Python's, and an error is better than another prompt.
    env.remove_filter("pprint");
    env.set_formatter(|output, state, value| Ok(output.write_str(&text(state, value)?)?));
    env.add_filter("string", printing::string);
    env.add_filter("tojson", printing::to_json);
    env.add_filter("trim", trim);
    env.add_filter("indent", indent);
    env.add_filter("escape", escape);
    env.add_filter("e", escape);
    env.add_filter("int", |value: &Value, default: Option<Value>| {
        let whole = value
            .as_str()
            .map_or(value.as_i64(), |text| text.trim().parse().ok());
        let whole = whole.or(number(value).map(|number| number as i64));
        whole.map_or(default.unwrap_or(0.into()), Value::from)
    });
    env.add_filter("float", |value: &Value, default: Option<Value>| {
        number(value).map_or(default.unwrap_or(0.0.into()), Value::from)
    });
    env.add_filter("python_iterable", |value: Value| {
        if value.is_none() {
            Err(failure("none is not iterable"))
        } else {
            Ok(value)
        }
    });
    env.add_function("python_sum", sum);
    env.add_function("python_hidden", |value: Value| {
        if value.is_undefined() {
            Value::from_object(Hidden)
        } else {
            value
        }
    });
    env.add_function("python_shown", |value: Value| {
        match value.downcast_object_ref::<Hidden>() {
            Some(_) => Value::UNDEFINED,
            None => value,
        }
    });
    install_generators(env);

    // An undefined value is an empty sequence, and `none` is no sequence at all.
    let has_items = |value: &Value| {
        use ValueKind::{Iterable, Map, Seq, String, Undefined};
        matches!(value.kind(), Iterable | Map | Seq | String | Undefined)
    };
    env.add_test("iterable", has_items);
    env.add_test("sequence", has_items);
    env.add_test("number", |value: &Value| {
        value.as_str().is_none() && number(value).is_some()
    });
    env.add_test("float", |value: &Value| {
        (value.is_number() && !value.is_integer()) || value.downcast_object_ref::<Float>().is_some()
    });
}

/// An undefined value on its way into a macro.
#[derive(Debug)]
struct Hidden;

impl Object for Hidden {}

/// What Python's `select` and its like give: it is true even when it is empty.
#[derive(Debug)]
struct Generator(Vec<Value>);

impl Object for Generator {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Iterable
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.0.clone())
    }

    fn is_true(self: &Arc<Self>) -> bool {
        true
    }
}

fn install_generators(env: &mut Environment) {
    env.add_filter("listed_select", filters::select);
    env.add_filter("listed_reject", filters::reject);
    env.add_filter("listed_selectattr", filters::selectattr);
    env.add_filter("listed_rejectattr", filters::rejectattr);
    env.add_filter("listed_map", filters::map);
    for name in ["select", "reject", "selectattr", "rejectattr", "map"] {
        let listed = format!("listed_{name}");
        env.add_filter(name, move |state: &mut State, args: Rest<ValueOrKwargs>| {
            let items = state.apply_filter(&listed, &args.into_values())?;
            Ok::<_, Error>(Value::from_object(Generator(items.try_iter()?.collect())))
        });
    }
}

fn text(state: &State, value: &Value) -> Result<String, Error> {
    let text = printing::string(state, value)?.to_string();
    state.consume_fuel(text.len() as u64 / 64)?;
    Ok(text)
}

fn number(value: &Value) -> Option<f64> {
    match (value.as_str(), value.downcast_object_ref::<Float>()) {
        (Some(text), _) => text.trim().parse().ok(),
        (_, Some(float)) => Some(float.0),
        _ if value.kind() == ValueKind::Bool => Some(f64::from(value.is_true())),
        _ => f64::try_from(value.clone()).ok(),
    }
}

/// Markup stays markup.
fn like(original: &Value, text: &str) -> Value {
    if original.is_safe() {
        Value::from_safe_string(text.to_owned())
    } else {
        text.into()
    }
}

fn trim(state: &State, value: &Value, characters: Option<&str>) -> Result<Value, Error> {
    let is_cut = |c| characters.map_or(is_space(c), |these| these.contains(c));
    Ok(like(value, text(state, value)?.trim_matches(is_cut)))
}

fn indent(state: &State, value: &Value, args: Rest<ValueOrKwargs>) -> Result<Value, Error> {
    let args = args.into_values();
    let (width, first, blank, named): (Option<Value>, Option<bool>, Option<bool>, Kwargs) =
        from_args(&args)?;
    let width = width.or(named.get("width")?).unwrap_or(4.into());
    let first = first.or(named.get("first")?) == Some(true);
    let blank = blank.or(named.get("blank")?) == Some(true);
    let spaces = width.as_usize().unwrap_or(0);
    state.consume_fuel(spaces as u64)?;
    let margin = width
        .as_str()
        .map_or_else(|| " ".repeat(spaces), str::to_owned);
    let whole = text(state, value)? + "\n";
    let mut indented = Vec::new();
    for (number, line) in lines(&whole, false).into_iter().enumerate() {
        state.consume_fuel(1 + margin.len() as u64 / 64)?;
        let has_margin = match number {
            0 => first,
            _ => blank || !line.is_empty(),
        };
        indented.push(format!("{}{line}", if has_margin { &margin } else { "" }));
    }
    Ok(like(value, &indented.join("\n")))
}

fn escape(state: &State, value: &Value) -> Result<Value, Error> {
    let entities = [
        ("&", "&amp;"),
        ("<", "&lt;"),
        (">", "&gt;"),
        ("'", "&#39;"),
        ("\"", "&#34;"),
    ];
    let entities = entities.iter().filter(|_| !value.is_safe());
    let escaped = entities.fold(text(state, value)?, |t, (from, to)| t.replace(from, to));
    Ok(Value::from_safe_string(escaped))
}

/// `+`, in a template that has markup.
fn sum(state: &State, first: Value, rest: Rest<Value>) -> Result<Value, Error> {
    rest.iter().try_fold(first, |left, right| {
        let Some((a, b)) = left.as_str().zip(right.as_str()) else {
            state.consume_fuel(right.len().unwrap_or(0) as u64)?;
            let plus = state.env().compile_expression("left + right")?;
            return plus.eval(context! { left, right => right.clone() });
        };
        state.consume_fuel((a.len() + b.len()) as u64 / 64)?;
        Ok(if left.is_safe() || right.is_safe() {
            let a = escape(state, &left)?;
            let b = escape(state, right)?;
            Value::from_safe_string(format!("{a}{b}"))
        } else {
            [a, b].concat().into()
        })
    })
}
