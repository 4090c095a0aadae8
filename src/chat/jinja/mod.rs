//! Jinja as transformers sets it up. A template can reach nothing outside it.

mod error;
mod filters;
pub mod loops;
mod methods;
mod printing;
mod rewrite;
pub mod tags;

use minijinja::Environment;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use serde_json::{Map, Value};

use self::error::{explained, failure};
use self::printing::Float;
use self::tags::Tag;
use crate::support::limits::{PROMPT_BYTES, TEMPLATE_BYTES, TEMPLATE_STEPS};

/// Templates that print today's date get this one, so that a run can be repeated.
const DATE: jiff::civil::Date = jiff::civil::date(2025, 1, 1);
/// With no extension, so that nothing is escaped.
const NAME: &str = "template";

pub struct Jinja {
    environment: Environment<'static>,
    source: String,
}

impl Jinja {
    pub fn compile(source: &str) -> Result<Self, String> {
        TEMPLATE_BYTES.check(source.len())?;
        let source = source.replace("\r\n", "\n").replace('\r', "\n");
        let tags = tags::of(&source);
        Ok(Self {
            environment: environment(rewrite::for_minijinja(&source, &tags)).map_err(explained)?,
            source,
        })
    }

    pub fn tags(&self) -> Vec<Tag<'_>> {
        tags::of(&self.source)
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.source.contains(text)
    }

    pub fn render(
        &self,
        messages: &[Value],
        variables: &Map<String, Value>,
    ) -> Result<String, String> {
        let absent = ["tools", "documents"].map(|name| (name, minijinja::Value::from(())));
        let given = variables
            .iter()
            .map(|(name, value)| (&**name, from_json(value)));
        let messages = ("messages", messages.iter().map(from_json).collect());
        let context = absent.into_iter().chain(given).chain([messages]);
        let context = std::collections::BTreeMap::from_iter(context);
        let template = self.environment.get_template(NAME);
        let text = template
            .and_then(|t| t.render(context))
            .map_err(explained)?;
        // A tokenizer takes some hundred bytes of memory for each that it is given.
        if PROMPT_BYTES.allows(text.len()) {
            Ok(text)
        } else {
            Err(format!("its prompt is over the limit of {PROMPT_BYTES}"))
        }
    }
}

fn from_json(value: &Value) -> minijinja::Value {
    match value {
        Value::Array(items) => items.iter().map(from_json).collect(),
        Value::Object(fields) => {
            minijinja::Value::from_pairs(fields.iter().map(|(k, v)| (&**k, from_json(v))))
        }
        _ if value.is_f64() => Float::value(value.as_f64().unwrap_or_default()),
        _ => Serde(value).into(),
    }
}

fn environment(source: String) -> Result<Environment<'static>, minijinja::Error> {
    let mut env = Environment::new();
    let mut syntax = SyntaxConfig::builder();
    env.set_syntax(syntax.trim_blocks(true).lstrip_blocks(true).build()?);
    env.set_fuel(Some(TEMPLATE_STEPS.most as u64));
    env.set_unknown_method_callback(methods::call);
    filters::install(&mut env);
    // Templates ask whether it is defined, to tell Python's Jinja from other ones.
    env.add_function("lipsum", || {
        Err::<(), _>(failure("`lipsum` gives random text"))
    });
    env.add_function("raise_exception", |message: minijinja::Value| {
        Err::<(), _>(failure(message))
    });
    env.add_function("strftime_now", |format: String| {
        // Python's time has no zone, and is written as the C locale writes it.
        let meanings = [
            ("%Z", ""),
            ("%z", ""),
            ("%c", "%a %b %e %T %Y"),
            ("%x", "%D"),
        ];
        let format = meanings
            .iter()
            .fold(format, |f, (from, to)| f.replace(from, to));
        jiff::fmt::strtime::format(format, DATE.at(0, 0, 0, 0)).map_err(failure)
    });
    env.add_template_owned(NAME, source)?;
    Ok(env)
}
