//! Jinja as transformers sets it up. A template can reach nothing outside it.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind};
use serde_json::{Map, Value};

use super::serving::Serving;
use super::tags::{self, Tag};
use super::{content_format, python};
use crate::support::limits::{PROMPT_BYTES, TEMPLATE_BYTES, TEMPLATE_STEPS};

/// Templates that print today's date get this one, so that a run can be repeated.
const DATE: jiff::civil::Date = jiff::civil::date(2025, 1, 1);
/// With no extension, so that nothing is escaped.
const NAME: &str = "template";

pub struct Jinja {
    environment: Environment<'static>,
    source: String,
    /// Whether the engine takes it to want a message's content as a list of parts.
    pub takes_parts: bool,
}

impl Jinja {
    pub fn compile(source: &str, serving: &Serving) -> Result<Self, String> {
        TEMPLATE_BYTES.check(source.len())?;
        let source = source.replace("\r\n", "\n").replace('\r', "\n");
        let tags = tags::of(&source);
        Ok(Self {
            environment: environment(without_generation(&source, &tags)).map_err(explained)?,
            takes_parts: content_format::takes_parts(&source, &tags, serving),
            source,
        })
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
        let given = (variables.iter()).map(|(name, value)| (&**name, Serde(value).into()));
        let messages = ("messages", Serde(messages).into());
        let context = absent.into_iter().chain(given).chain([messages]);
        let context = std::collections::BTreeMap::from_iter(context);
        let template = self.environment.get_template(NAME);
        let text = template
            .and_then(|t| t.render(context))
            .map_err(explained)?;
        // A tokenizer takes some hundred bytes of memory for each that it is given.
        match PROMPT_BYTES.allows(text.len()) {
            true => Ok(text),
            false => Err(format!("its prompt is over the limit of {PROMPT_BYTES}")),
        }
    }
}

fn explained(error: minijinja::Error) -> String {
    match error.kind() {
        ErrorKind::OutOfFuel => TEMPLATE_STEPS.refusal(),
        _ => format!("{:.500}", error.to_string()),
    }
}

/// `{% generation %}` only marks text for training, and gives it a scope of its own.
fn without_generation(source: &str, tags: &[Tag]) -> String {
    let (mut plain, mut copied) = (String::new(), 0);
    for tag in tags.iter().filter(|tag| tag.is_statement) {
        if let [word @ ("generation" | "endgeneration")] = tag.words[..] {
            let end = word.as_ptr().addr() - source.as_ptr().addr() + word.len();
            plain += &source[copied..end - "generation".len()];
            plain += "with";
            copied = end;
        }
    }
    plain + &source[copied..]
}

fn environment(source: String) -> Result<Environment<'static>, minijinja::Error> {
    let mut env = Environment::new();
    let mut syntax = SyntaxConfig::builder();
    env.set_syntax(syntax.trim_blocks(true).lstrip_blocks(true).build()?);
    env.set_fuel(Some(TEMPLATE_STEPS.most as u64));
    python::install(&mut env);
    env.add_function("raise_exception", |message: minijinja::Value| {
        Err::<(), _>(python::failure(message))
    });
    env.add_function("strftime_now", |format: String| {
        jiff::fmt::strtime::format(format, DATE.at(0, 0, 0, 0)).map_err(python::failure)
    });
    env.add_template_owned(NAME, source)?;
    Ok(env)
}
