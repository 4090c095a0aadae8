//! What the engine, its flags and the target's files settle for every prompt.

use std::path::Path;

use serde_json::{Map, Value};

use super::doubt::Doubt;
use crate::audit::{Opened, named_files};
use crate::checkpoint::{Chat, Checkpoint, Template};
use crate::engine::chat::{
    ADJUSTED_ON_SGLANG, IN_CODE_ON_SGLANG, IN_CODE_ON_VLLM, SGLANG_AS_TODAY,
    SGLANG_PARSERS_IN_CODE, Since, VLLM_AS_TODAY,
};
use crate::engine::live::Description;
use crate::engine::{EngineId, Flags, Version};
use crate::error::Result;
use crate::pair::{EngineTable, Pair};
use crate::trial::prompts::Request;

const TEMPLATE_FLAG: &str = "--chat-template";
pub const DEFAULTS_FLAG: &str = "--default-chat-template-kwargs";

#[derive(Default)]
pub struct Serving {
    /// With none, the request is prepared only as far as both engines agree.
    pub product: Option<EngineId>,
    /// The newest when absent.
    version: Option<Version>,
    pub flags: Flags,
    pub chat: Chat,
    /// The one that the flags give.
    template: Option<Template>,
    /// The engine, if only plain conversations are prepared here as it prepares them.
    pub unfollowed: Option<String>,
    /// They hold for every chat.
    pub doubts: Vec<Doubt>,
}

impl Serving {
    pub fn read(
        target: &Opened,
        pair: Option<&Pair>,
        server: Option<&Description>,
    ) -> Result<Self> {
        let engine = pair.and_then(|pair| pair.intent.engine.as_ref());
        let named = engine.and_then(|engine| EngineId::named(&engine.name));
        let product = named.or(server.and_then(|server| EngineId::named(&server.engine().key())));
        let release = (engine.filter(|_| named.is_some())).and_then(|e| e.version.as_deref());
        let release = release.or(server.and_then(|server| server.release.as_deref()));
        let flags = named.zip(engine);
        let flags = flags.map_or_else(Flags::default, |(p, e)| {
            Flags::parse(p.engine().flags(), &e.args, &e.env)
        });
        let wanted = flags.text("--hf-chat-template-name");
        let mut serving = Self {
            product,
            version: release.and_then(Version::parse_base),
            chat: target.checkpoint.chat.whole(&target.source, wanted)?,
            flags,
            ..Self::default()
        };
        match serving.given_template(pair) {
            Ok(template) => serving.template = template,
            Err(doubt) => serving.doubts.push(doubt),
        }
        if let Some(who) = serving.formatter_in_code(target) {
            serving.doubts.push(Doubt::left_to_the_engine(format!(
                "{who} this model's chats in code, and not with a Jinja template"
            )));
        }
        serving.unfollowed = serving.unfollowed(&target.checkpoint);
        let unread = pair.and_then(|pair| serving.unread_setting(pair));
        serving.doubts.extend(unread);
        Ok(serving)
    }

    /// Whether the engine is that one, at an earlier release.
    pub fn is_before(&self, Since(product, version): Since) -> bool {
        self.product == Some(product) && self.version.is_some_and(|ours| ours < version)
    }

    fn unfollowed(&self, target: &Checkpoint) -> Option<String> {
        let model_type = (target.config.as_ref()).and_then(|config| config.text("model_type"));
        let is_adjusted = |start: &&str| model_type.is_some_and(|name| name.starts_with(start));
        if self.product == Some(EngineId::Sglang) && ADJUSTED_ON_SGLANG.iter().any(is_adjusted) {
            return Some("for this model, SGLang".to_owned());
        }
        let (product, version) = self.product.zip(self.version)?;
        (self.is_before(VLLM_AS_TODAY) || self.is_before(SGLANG_AS_TODAY))
            .then(|| format!("{product} {version}"))
    }

    fn unread_setting(&self, pair: &Pair) -> Option<Doubt> {
        let engine = pair.intent.engine.as_ref()?;
        let is_no_object = |text: &str| serde_json::from_str::<Map<String, Value>>(text).is_err();
        let config = (self.flags.text("--config")).and_then(|path| text_of(pair, "--config", path));
        if self.flags.text(DEFAULTS_FLAG).is_some_and(is_no_object) {
            Some(Doubt::new(
                format!("`{DEFAULTS_FLAG}` is no JSON object"),
                "write its value out as JSON in `[engine] args`",
            ))
        } else if config.is_some_and(|text| text.replace('_', "-").contains("chat-template")) {
            Some(Doubt::new(
                "the file that `--config` names has settings for the chat template",
                "move them to `[engine] args`",
            ))
        } else {
            let has_flags = engine.args.iter().any(|word| word.contains("template"));
            (has_flags && EngineId::named(&engine.name).is_none()).then(|| {
                let cause = format!("the template flags of {} are not read", engine.name);
                Doubt::left_to_the_engine(cause)
            })
        }
    }

    pub fn template<'a>(
        &'a self,
        target: &'a Checkpoint,
        request: &Request,
    ) -> Option<&'a Template> {
        let chat = &self.chat;
        let chosen = match self.product {
            Some(EngineId::Sglang) => {
                let first = chat.named.first().map(|(_, template)| template);
                chat.processor.as_ref().or(first)
            }
            _ if !request.options.tools().is_empty() => chat.named("tool_use"),
            Some(EngineId::Vllm) => chat.processor.as_ref(),
            _ => None,
        };
        (self.template.as_ref().or(chosen))
            .or(chat.named("default"))
            .or(target.chat.template.as_ref())
    }

    /// The JSON object that a flag gives, whole or as vLLM's `--flag.key value`.
    pub fn object(&self, flag: &str) -> Map<String, Value> {
        let mut object = self.flags.object(flag);
        for (name, values) in &self.flags.given {
            if let Some(key) = name
                .strip_prefix(flag)
                .and_then(|key| key.strip_prefix('.'))
                && let Some(value) = values.first()
            {
                let value = serde_json::from_str(value).unwrap_or_else(|_| (&**value).into());
                object.insert(key.to_owned(), value);
            }
        }
        object
    }

    fn given_template(&self, pair: Option<&Pair>) -> std::result::Result<Option<Template>, Doubt> {
        let is_sglang = self.product == Some(EngineId::Sglang);
        let Some(given) = self.flags.text(TEMPLATE_FLAG) else {
            let Some(name) = self.flags.text("--hf-chat-template-name") else {
                return Ok(None);
            };
            return match self.chat.named(name) {
                None if self.chat.named.len() > 1 => Err(Doubt::new(
                    format!("the target has no chat template named `{name:.60}`"),
                    "correct `--hf-chat-template-name`, with which SGLang will not start",
                )),
                found => Ok(found.cloned()),
            };
        };
        if is_sglang && !given.ends_with(".jinja") {
            return Err(Doubt::left_to_the_engine(format!(
                "`{TEMPLATE_FLAG}` names a format that SGLang applies in code"
            )));
        }
        let source = match pair.and_then(|pair| text_of(pair, TEMPLATE_FLAG, given)) {
            Some(source) if is_sglang => source.trim_matches('\n').replace("\\n", "\n"),
            Some(source) => source,
            // A path with a variable in it is no template.
            None if !is_sglang && (given.contains("{{") || given.contains("{%")) => {
                given.to_owned()
            }
            None => {
                let name = Path::new(given).file_name().unwrap_or_default().display();
                return Err(Doubt::new(
                    format!("{name}, which `{TEMPLATE_FLAG}` names, cannot be read here as UTF-8"),
                    "put the file at that path, or keep a copy beside the pair file and name that",
                ));
            }
        };
        Ok(Some(Template {
            file: TEMPLATE_FLAG,
            source,
        }))
    }

    /// Who does so, with the verb. With no engine named, a template that either would use will do.
    fn formatter_in_code(&self, target: &Opened) -> Option<String> {
        let class = target.checkpoint.architecture().unwrap_or_default();
        let is_among = |parts: &[&str]| parts.iter().any(|part| class.contains(part));
        let has_file = |start: &str, end: &str| {
            let mut names = target.source.top_level_names();
            names.any(|name| name.starts_with(start) && name.ends_with(end))
        };
        let (mode, parser) = (
            self.flags.text("--tokenizer-mode").unwrap_or("auto"),
            self.flags.text("--tool-call-parser").unwrap_or_default(),
        );
        let has_template = self.template.is_some() || target.checkpoint.chat.template.is_some();
        let has_tekken = has_file("tekken.json", "");
        let on_vllm = match mode {
            "auto" => {
                let is_mistral = has_file("consolidated", ".safetensors")
                    && (has_tekken || has_file("tokenizer.model.v", ""));
                is_among(&IN_CODE_ON_VLLM) || is_mistral
            }
            "hf" | "slow" => class.contains("GptOss"),
            _ => true,
        };
        let on_sglang = is_among(&IN_CODE_ON_SGLANG)
            || SGLANG_PARSERS_IN_CODE.contains(&parser)
            || (class.contains("DeepseekV3") && !has_template)
            || has_tekken
            || mode == "mistral";
        match self.product {
            Some(product @ EngineId::Vllm) => on_vllm.then(|| format!("{product} formats")),
            Some(product @ EngineId::Sglang) => on_sglang.then(|| format!("{product} formats")),
            _ => ((on_vllm && on_sglang) || ((on_vllm || on_sglang) && !has_template))
                .then(|| "engines format".to_owned()),
        }
    }
}

/// The text of the file that one flag names, found as a record finds it.
fn text_of(pair: &Pair, flag: &str, path: &str) -> Option<String> {
    let alone = EngineTable {
        args: vec![flag.to_owned(), path.to_owned()],
        env: Default::default(),
        ..pair.intent.engine.clone()?
    };
    let mut found = named_files(Some(&alone), pair.folder.as_deref()).into_iter();
    found.next()?.text
}
