//! The chat template and the special tokens that go with it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::json::Section;
use super::{Reader, damaged};
use crate::finding::{Document, Finding};
use crate::support::impostor;

pub const CONFIG: &str = "tokenizer_config.json";
pub const JINJA: &str = "chat_template.jinja";
pub const PROCESSOR: &str = "chat_template.json";
pub const SPECIAL_TOKENS: &str = "special_tokens_map.json";
pub const FILES: [&str; 4] = [CONFIG, JINJA, PROCESSOR, SPECIAL_TOKENS];

#[derive(Clone, Debug, Default)]
pub struct Chat {
    pub template: Option<Template>,
    /// By the names that templates use, such as `bos_token`.
    pub special_tokens: BTreeMap<String, String>,
}

#[derive(Clone, Debug)]
pub struct Template {
    pub file: &'static str,
    pub source: String,
}

impl Reader<'_> {
    /// A template file wins over the tokenizer's config, as in transformers.
    pub(super) fn chat(&self) -> Result<Chat, Finding> {
        let config = self.json(CONFIG)?;
        let mut special_tokens = BTreeMap::new();
        for section in [&self.json(SPECIAL_TOKENS)?, &config].into_iter().flatten() {
            let names = section.keys().filter(|key| key.ends_with("_token"));
            special_tokens.extend(names.filter_map(|name| {
                let token = section.get(name)?;
                let content = token.as_str().or_else(|| token.get("content")?.as_str())?;
                Some((name.to_owned(), content.to_owned()))
            }));
        }
        let candidates = [
            (JINJA, self.template_file()?),
            (CONFIG, embedded_template(config)),
            (PROCESSOR, embedded_template(self.json(PROCESSOR)?)),
        ];
        let template = candidates.into_iter().find_map(|(file, source)| {
            let source = source.filter(|source| !source.trim().is_empty())?;
            Some(Template { file, source })
        });
        Ok(Chat {
            template,
            special_tokens,
        })
    }

    /// Any text is a template, so what was saved in its place would be served as the prompt.
    fn template_file(&self) -> Result<Option<String>, Finding> {
        let Some(Document { text, .. }) = self.text(JINJA)? else {
            return Ok(None);
        };
        let impostor = match text.trim().is_empty() || text.contains("{%") || text.contains("{{") {
            true => impostor::certain(text.as_bytes()),
            false => impostor::likely(text.as_bytes()),
        };
        impostor.map_or(Ok(Some(text)), |what| Err(damaged(self.side, JINJA, what)))
    }
}

/// `chat_template` is a string, or a list of named templates.
fn embedded_template(config: Option<Section>) -> Option<String> {
    let template = match config.as_ref()?.get("chat_template")? {
        Value::Array(named) => &named.iter().find(|entry| entry["name"] == "default")?["template"],
        single => single,
    };
    template.as_str().map(str::to_owned)
}
