//! The chat template and the special tokens that go with it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::fault::damaged;
use super::json::Section;
use super::reader::Reader;
use crate::error::{self, Error};
use crate::finding::{Finding, Side};
use crate::source::Source;
use crate::support::{sniff, text};

pub const CONFIG: &str = "tokenizer_config.json";
pub const JINJA: &str = "chat_template.jinja";
pub const PROCESSOR: &str = "chat_template.json";
pub const SPECIAL_TOKENS: &str = "special_tokens_map.json";
pub const FILES: [&str; 4] = [CONFIG, JINJA, PROCESSOR, SPECIAL_TOKENS];
const NAMED_FOLDER: &str = "additional_chat_templates";
pub const ADDED_TOKENS: &str = "added_tokens.json";
/// With one of these the model has a processor, whose template engines prefer.
const PROCESSOR_CONFIGS: [&str; 2] = ["preprocessor_config.json", "processor_config.json"];

#[derive(Clone, Debug, Default)]
pub struct Chat {
    pub template: Option<Template>,
    /// By the names that templates use, such as `bos_token`.
    pub special_tokens: BTreeMap<String, String>,
    /// The tokenizer's configs, the one that wins first.
    settings: Vec<Section>,
    /// The tokenizer's templates by name, in their order.
    pub named: Vec<(String, Template)>,
    pub processor: Option<Template>,
    /// With their ids. Only `whole` reads them.
    pub added_tokens: Vec<(String, u64)>,
}

#[derive(Clone, Debug)]
pub struct Template {
    pub file: &'static str,
    pub source: String,
}

impl Chat {
    /// A key of the tokenizer's config. It is null where it is absent.
    pub fn setting(&self, key: &str) -> &Value {
        let given = self.settings.iter().find_map(|section| section.get(key));
        given.unwrap_or(&Value::Null)
    }

    /// Whether the key is there, even as null.
    pub fn has_setting(&self, key: &str) -> bool {
        self.settings
            .iter()
            .flat_map(Section::keys)
            .any(|k| k == key)
    }

    /// With the files that only a prompt needs, and an audit does not fetch: added tokens, the
    /// templates that engines choose by name, and the one that is `wanted`.
    pub fn whole(&self, source: &Source, wanted: Option<&str>) -> error::Result<Self> {
        let names = ["default", "tool_use"].into_iter().chain(wanted);
        let paths = Vec::from_iter(names.map(|n| (n, format!("{NAMED_FOLDER}/{n}.jinja"))));
        let files = Vec::from_iter(paths.iter().map(|(_, path)| &**path).chain([ADDED_TOKENS]));
        let reader = Reader::new(Side::Target, source, &files)?;
        let unreadable = |fault: Finding| Error::input(fault.message).help(fault.help);

        let mut named = self.named.clone();
        for (name, path) in &paths {
            if let Some(source) = reader.template_file(path).map_err(unreadable)? {
                // Any file puts the config's templates aside.
                named.retain(|(known, template)| known != name && template.file != CONFIG);
                let name = (*name).to_owned();
                let file = NAMED_FOLDER;
                let place = if name == "default" { 0 } else { named.len() };
                named.insert(place, (name, Template { file, source }));
            }
        }
        let added = reader.json(ADDED_TOKENS).map_err(unreadable)?;
        let added = added.iter().flat_map(|section| {
            let ids = section.keys();
            ids.filter_map(|token| Some((token.to_owned(), section.get(token)?.as_u64()?)))
        });
        let has_processor = PROCESSOR_CONFIGS.iter().any(|f| source.size(f).is_some());
        Ok(Self {
            named,
            processor: self.processor.clone().filter(|_| has_processor),
            added_tokens: added.collect(),
            ..self.clone()
        })
    }

    pub fn named(&self, name: &str) -> Option<&Template> {
        find(&self.named, name)
    }
}

impl Reader<'_> {
    /// As in transformers, a template file wins over the tokenizer's config, and the map of special
    /// tokens counts only beside a config that is too old to list its added tokens.
    pub(super) fn chat(&self) -> Result<Chat, Finding> {
        let config = self.json(CONFIG)?;
        let is_old = config
            .as_ref()
            .is_none_or(|c| c.get("added_tokens_decoder").is_none());
        let map = self.json(SPECIAL_TOKENS)?.filter(|_| is_old);
        let named = match self.template_file(JINJA)? {
            Some(source) => vec![(
                "default".to_owned(),
                Template {
                    file: JINJA,
                    source,
                },
            )],
            None => embedded(CONFIG, config.as_ref()),
        };
        let processor = embedded(PROCESSOR, self.json(PROCESSOR)?.as_ref());
        let processor = find(&processor, "default");
        let mut chat = Chat {
            template: find(&named, "default").or(processor).cloned(),
            special_tokens: BTreeMap::new(),
            settings: map.into_iter().chain(config).collect(),
            processor: processor.cloned(),
            named,
            added_tokens: Vec::new(),
        };
        let keys = chat.settings.iter().flat_map(Section::keys);
        let usual = keys
            .filter(|key| key.ends_with("_token"))
            .map(|k| (k, chat.setting(k)));
        let extra = chat.setting("extra_special_tokens").as_object();
        let extra = extra.into_iter().flatten().map(|(k, token)| (&**k, token));
        let tokens = usual.chain(extra).filter_map(|(name, token)| {
            let content = token.as_str().or(token["content"].as_str())?;
            Some((name.to_owned(), content.to_owned()))
        });
        chat.special_tokens = tokens.collect();
        Ok(chat)
    }

    /// Any text is a template, so what was saved in its place would be served as the prompt.
    fn template_file(&self, name: &str) -> Result<Option<String>, Finding> {
        let Some(document) = self.text(name)? else {
            return Ok(None);
        };
        let text = text::normalised(&document.text);
        let is_blank = text.trim().is_empty();
        let instead = if is_blank || text.contains("{%") || text.contains("{{") {
            sniff::certain(text.as_bytes())
        } else {
            sniff::likely(text.as_bytes())
        };
        match instead {
            Some(what) => Err(damaged(self.side, name, what)),
            None => Ok((!is_blank).then_some(text)),
        }
    }
}

fn find<'a>(named: &'a [(String, Template)], name: &str) -> Option<&'a Template> {
    let found = named.iter().find(|(known, _)| known == name);
    found.map(|(_, template)| template)
}

/// `chat_template` is a string, or templates with their names, as a list or an object.
fn embedded(file: &'static str, config: Option<&Section>) -> Vec<(String, Template)> {
    let template = |name: &str, source: &Value| {
        let source = source.as_str().filter(|s| !s.trim().is_empty())?.to_owned();
        Some((name.to_owned(), Template { file, source }))
    };
    match config.and_then(|config| config.get("chat_template")) {
        Some(Value::Array(entries)) => entries
            .iter()
            .filter_map(|entry| template(entry["name"].as_str()?, &entry["template"]))
            .collect(),
        Some(Value::Object(entries)) => entries
            .iter()
            .filter_map(|(name, s)| template(name, s))
            .collect(),
        single => Vec::from_iter(single.and_then(|source| template("default", source))),
    }
}
