//! Turns prompts into the ids that an engine would serve: the target's template, then its tokenizer.

use std::collections::BTreeMap;
use std::io;
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Kwargs, Serde};
use minijinja::{Environment, ErrorKind, State, Value};
use regex::Regex;
use serde::Serialize;
use tokenizers::Tokenizer;

use super::prompts::{Content, Message};
use crate::checkpoint::{Chat, Checkpoint, TOKENIZER, Template};
use crate::support::contain;
use crate::support::limits::{PROMPT_BYTES, TEMPLATE_BYTES, TEMPLATE_STEPS};

/// Templates that print today's date get this one, so that a run can be repeated.
const TEMPLATE_DATE: jiff::civil::Date = jiff::civil::date(2025, 1, 1);

static GENERATION_TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(\{%[-+]?\s*)(end)?generation(\s*[-+]?%\})").expect("the pattern is a constant")
});

pub struct Encoder<'a> {
    tokenizer: Tokenizer,
    chat: &'a Chat,
}

/// How messages become text.
#[derive(Clone, Copy, Debug)]
pub struct Style<'a> {
    pub template: Option<&'a Template>,
    /// The template's own default when absent.
    pub thinking: Option<bool>,
}

impl<'a> Encoder<'a> {
    /// Errors here and below say what cannot be run.
    pub fn new(target: &'a Checkpoint) -> Result<Self, String> {
        let vocabulary = target.vocabulary.as_ref();
        let file = &vocabulary
            .ok_or(format!("the target has no usable {TOKENIZER}"))?
            .document;
        let tokenizer = contained(|| {
            let mut tokenizer = Tokenizer::from_bytes(&file.text)?;
            // Settings left over from training would cut or pad the prompt.
            tokenizer.with_padding(None).with_truncation(None)?;
            Ok(tokenizer)
        })
        .map_err(|cause| format!("the target's {TOKENIZER} cannot be loaded: {cause}"))?;
        Ok(Self {
            tokenizer,
            chat: &target.chat,
        })
    }

    pub fn end_token(&self) -> Option<u32> {
        (self.tokenizer).token_to_id(self.chat.special_tokens.get("eos_token")?)
    }

    /// With the target's own template.
    pub fn style(&self, thinking: Option<bool>) -> Style<'a> {
        Style {
            template: self.chat.template.as_ref(),
            thinking,
        }
    }

    /// Whether turning thinking on and off changes this prompt at all.
    pub fn has_thinking_switch(&self, content: &Content) -> bool {
        let [on, off] = [true, false].map(|is_on| self.encode(content, self.style(Some(is_on))));
        on != off
    }

    pub fn encode(&self, content: &Content, style: Style) -> Result<Vec<u32>, String> {
        let messages = match content {
            Content::Ids(ids) => return Ok(ids.clone()),
            Content::Chat(messages) => messages,
        };
        // A template writes BOS itself; were the tokenizer to add it too, it would come twice.
        let (text, add_special_tokens) = match style.template {
            Some(template) => (
                render(template, self.chat, messages, style.thinking)?,
                false,
            ),
            None => (plain_text(messages), true),
        };
        match self.tokenize(&text, add_special_tokens)? {
            ids if ids.is_empty() => {
                Err("the target's template and tokenizer make nothing of a prompt".to_owned())
            }
            ids => Ok(ids),
        }
    }

    pub fn tokenize(&self, text: &str, add_special_tokens: bool) -> Result<Vec<u32>, String> {
        match contained(|| self.tokenizer.encode_fast(text, add_special_tokens)) {
            Ok(encoding) => Ok(encoding.get_ids().to_vec()),
            Err(cause) => Err(format!("the target's tokenizer failed: {cause}")),
        }
    }

    pub fn decode(&self, ids: &[u32]) -> String {
        contained(|| self.tokenizer.decode(ids, true)).unwrap_or_default()
    }
}

/// The tokenizers crate panics on some files, such as one whose template names an absent token.
fn contained<T>(work: impl FnOnce() -> tokenizers::Result<T>) -> Result<T, String> {
    contain::panics(work)?.map_err(|cause| cause.to_string())
}

fn plain_text(messages: &[Message]) -> String {
    let texts: Vec<&str> = messages.iter().filter_map(|m| m.content.as_str()).collect();
    texts.join("\n\n")
}

fn render(
    template: &Template,
    chat: &Chat,
    messages: &[Message],
    thinking: Option<bool>,
) -> Result<String, String> {
    #[derive(Serialize)]
    struct Context<'a> {
        messages: &'a [Message],
        add_generation_prompt: bool,
        tools: (),
        documents: (),
        /// Qwen's and GLM's name for the switch, and then DeepSeek's and Granite's.
        #[serde(skip_serializing_if = "Option::is_none")]
        enable_thinking: Option<bool>,
        #[serde(skip_serializing_if = "Option::is_none")]
        thinking: Option<bool>,
        #[serde(flatten)]
        special_tokens: &'a BTreeMap<String, String>,
    }
    let context = Context {
        messages,
        add_generation_prompt: true,
        tools: (),
        documents: (),
        enable_thinking: thinking,
        thinking,
        special_tokens: &chat.special_tokens,
    };
    let failed = |cause: String| format!("the chat template in {} failed: {cause}", template.file);
    TEMPLATE_BYTES
        .check(template.source.len())
        .map_err(failed)?;
    // `{% generation %}` only marks text for training.
    let source = GENERATION_TAG.replace_all(&template.source, |tag: &regex::Captures| {
        let word = if tag.get(2).is_some() {
            "endif"
        } else {
            "if true"
        };
        format!("{}{word}{}", &tag[1], &tag[3])
    });
    let rendered = environment().and_then(|env| env.render_str(&source, Serde(&context)));
    match rendered {
        // A tokenizer takes some hundred bytes of memory for each that it is given.
        Ok(text) if !PROMPT_BYTES.allows(text.len()) => Err(failed(format!(
            "its prompt is over the limit of {PROMPT_BYTES}"
        ))),
        Ok(text) => Ok(text),
        Err(cause) if cause.kind() == ErrorKind::OutOfFuel => Err(failed(TEMPLATE_STEPS.refusal())),
        Err(cause) => Err(failed(format!("{:.500}", cause.to_string()))),
    }
}

/// Jinja as transformers sets it up. A template can reach nothing outside it.
fn environment() -> Result<Environment<'static>, minijinja::Error> {
    let mut env = Environment::new();
    let mut syntax = SyntaxConfig::builder();
    env.set_syntax(syntax.trim_blocks(true).lstrip_blocks(true).build()?);
    env.set_fuel(Some(TEMPLATE_STEPS.most as u64));
    env.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    env.add_function("raise_exception", |message: String| {
        Err::<(), _>(failure(message))
    });
    env.add_function("strftime_now", |format: String| {
        jiff::fmt::strtime::format(format, TEMPLATE_DATE.at(0, 0, 0, 0)).map_err(failure)
    });
    env.add_filter("tojson", to_json);
    Ok(env)
}

fn failure(cause: impl ToString) -> minijinja::Error {
    minijinja::Error::new(ErrorKind::InvalidOperation, cause.to_string())
}

/// Charges a template a step for each byte.
struct Metered<'a, 'b, 'c> {
    state: &'a State<'b, 'c>,
    bytes: Vec<u8>,
}

impl io::Write for Metered<'_, '_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (self.state.consume_fuel(bytes.len() as u64)).map_err(io::Error::other)?;
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// `json.dumps`, which unlike Jinja's own filter puts spaces after separators and escapes no HTML.
fn to_json(state: &State, value: Value, options: Kwargs) -> Result<String, minijinja::Error> {
    let indent = options.get::<Option<usize>>("indent")?;
    // A list that holds another twice costs a template a few steps, and doubles this text.
    let mut written = Metered {
        state,
        bytes: Vec::new(),
    };
    serde_json::to_writer_pretty(&mut written, &value).map_err(|cause| match cause.is_io() {
        true => ErrorKind::OutOfFuel.into(),
        false => failure(cause),
    })?;
    let pretty = String::from_utf8_lossy(&written.bytes);
    // JSON strings hold no raw newline, so the lines are the structure.
    let lines = pretty.lines().map(|line| {
        let text = line.trim_start();
        match indent {
            Some(width) => " ".repeat((line.len() - text.len()) / 2 * width.min(64)) + text,
            None if text.ends_with(',') => format!("{text} "),
            None => text.to_owned(),
        }
    });
    Ok((lines.collect::<Vec<_>>()).join(if indent.is_some() { "\n" } else { "" }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rendered(source: &str) -> Result<String, String> {
        let template = Template {
            file: "chat_template.jinja",
            source: source.to_owned(),
        };
        let chat = Chat {
            template: None,
            special_tokens: [("bos_token".to_owned(), "<s>".to_owned())].into(),
        };
        let message = serde_json::from_str(r#"{"role": "user", "content": " <é> "}"#).unwrap();
        render(&template, &chat, &[message], None)
    }

    #[test]
    fn templates_behave_as_in_transformers() {
        for (source, expected) in [
            ("{{ bos_token }}{{ messages[0].content.strip() }}", "<s><é>"),
            ("  {% if tools is none %}\nx\n  {% endif %}\n", "x\n"),
            ("{%- generation -%} x {%- endgeneration %}", "x"),
            ("{{ strftime_now('%d %b %Y') }}", "01 Jan 2025"),
            (
                "{{ messages | tojson(ensure_ascii=false) }}",
                r#"[{"role": "user", "content": " <é> "}]"#,
            ),
            ("{{ [1] | tojson(indent=4) }}", "[\n    1\n]"),
        ] {
            assert_eq!(rendered(source).unwrap(), expected);
        }
    }

    #[test]
    fn a_template_that_refuses_or_does_not_end_is_an_error() {
        let refusal = rendered("{{ raise_exception('no system turn') }}").unwrap_err();
        assert!(refusal.contains("no system turn"), "{refusal}");
        let endless =
            "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
        assert!(rendered(endless).unwrap_err().contains("steps of work"));
    }
}
