//! What the engine, its flags and the target's files settle for every prompt.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::doubt::Doubt;
use crate::audit::Opened;
use crate::checkpoint::{Chat, Checkpoint, Template};
use crate::engine::live::Description;
use crate::engine::{Flags, Product, Version};
use crate::error::Result;
use crate::pair::Pair;
use crate::support::limits::TEMPLATE_BYTES;
use crate::support::{bounded, text};
use crate::trial::prompts::Request;

const TEMPLATE_FLAG: &str = "--chat-template";

/// From these releases on, tools and reasoning are prepared as they are here.
const VLLM_FOLLOWED: Version = Version(0, 27, 0);
const SGLANG_FOLLOWED: Version = Version(1, 0, 1);

/// Parts of the names of the classes whose chats an engine formats in code.
const IN_CODE_ON_VLLM: [&str; 8] = [
    "DeepseekV32",
    "DeepseekV4",
    "KimiK3",
    "Inkling",
    "GptOss",
    "HYV4VL",
    "MoonshotKimia",
    "Alpamayo2Super",
];
const IN_CODE_ON_SGLANG: [&str; 5] = ["DeepseekV4", "KimiK3", "Inkling", "ErgoFor", "Ernie5_5"];
/// These make SGLang format any model's chats in code.
const SGLANG_PARSERS_IN_CODE: [&str; 4] = ["deepseekv32", "deepseekv4", "deepseekv41", "kimi_k3"];

#[derive(Default)]
pub struct Serving {
    /// With none, the request is prepared only as far as both engines agree.
    pub product: Option<Product>,
    /// The newest when absent.
    version: Option<Version>,
    pub flags: Flags,
    pub chat: Chat,
    /// The one that the flags give.
    template: Option<Template>,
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
        let named = engine.and_then(|engine| Product::named(&engine.name));
        let product = named.or(server.and_then(|server| server.family.product()));
        let release = (engine.filter(|_| named.is_some())).and_then(|e| e.version.as_deref());
        let release = release.or(server.and_then(|server| server.release.as_deref()));
        let flags = named.zip(engine);
        let flags = flags.map_or_else(Flags::default, |(p, e)| Flags::parse(p, &e.args, &e.env));
        let wanted = flags.text("--hf-chat-template-name");
        let mut serving = Self {
            product,
            version: release.and_then(Version::parse),
            chat: Chat::whole(&target.checkpoint, &target.source, wanted)?,
            flags,
            ..Self::default()
        };
        match serving.given_template(pair.and_then(|pair| pair.folder.as_deref())) {
            Ok(template) => serving.template = template,
            Err(doubt) => serving.doubts.push(doubt),
        }
        if let Some(who) = serving.formatter_in_code(target) {
            serving.doubts.push(Doubt::left_to_the_engine(format!(
                "{who} this model's chats in code, and not with a Jinja template"
            )));
        }
        if let Some(engine) = engine.filter(|_| named.is_none())
            && engine.args.iter().any(|word| word.contains("template"))
        {
            serving.doubts.push(Doubt::left_to_the_engine(format!(
                "the template flags of {} are not read",
                engine.name
            )));
        }
        Ok(serving)
    }

    /// Whether the engine is this one, at a release before `version`.
    pub fn is_before(&self, product: Product, version: Version) -> bool {
        self.product == Some(product) && self.version.is_some_and(|ours| ours < version)
    }

    pub fn older_release(&self) -> Option<String> {
        let (product, version) = self.product.zip(self.version)?;
        (self.is_before(Product::Vllm, VLLM_FOLLOWED)
            || self.is_before(Product::Sglang, SGLANG_FOLLOWED))
        .then(|| format!("{product} {version}"))
    }

    pub fn template<'a>(
        &'a self,
        target: &'a Checkpoint,
        request: &Request,
    ) -> Option<&'a Template> {
        let chat = &self.chat;
        let chosen = match self.product {
            Some(Product::Sglang) => {
                let first = chat.named.first().map(|(_, template)| template);
                chat.processor.as_ref().or(first)
            }
            _ if !request.options.tools().is_empty() => chat.named("tool_use"),
            Some(Product::Vllm) => chat.processor.as_ref(),
            None => None,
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

    fn given_template(
        &self,
        folder: Option<&Path>,
    ) -> std::result::Result<Option<Template>, Doubt> {
        let is_sglang = self.product == Some(Product::Sglang);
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
        let source = match read_template(given, folder) {
            Ok(source) if is_sglang => source.trim_matches('\n').replace("\\n", "\n"),
            Ok(source) => source,
            Err(_) if !is_sglang && given.contains(['{', '}', '\n']) => given.to_owned(),
            Err(cause) => {
                let name = Path::new(given).file_name().unwrap_or_default().display();
                return Err(Doubt::new(
                    format!("{name}, which `{TEMPLATE_FLAG}` names, cannot be read here: {cause}"),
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
            Some(product @ Product::Vllm) => on_vllm.then(|| format!("{product} formats")),
            Some(product @ Product::Sglang) => on_sglang.then(|| format!("{product} formats")),
            None => ((on_vllm && on_sglang) || ((on_vllm || on_sglang) && !has_template))
                .then(|| "engines format".to_owned()),
        }
    }
}

/// A relative path is looked for beside the pair file, above `pairs/`, and in the working folder.
fn read_template(given: &str, pair_folder: Option<&Path>) -> std::result::Result<String, String> {
    let above = pair_folder.map(|folder| folder.join("../.."));
    let folders = pair_folder.map(Path::to_owned).into_iter().chain(above);
    let found = folders.map(|f| f.join(given)).find(|path| path.is_file());
    let bytes = bounded::read(&found.unwrap_or(PathBuf::from(given)), TEMPLATE_BYTES);
    text::decode_in_place(bytes.map_err(|cause| cause.to_string())?)
}
