//! How SGLang makes a prompt of a chat request.

mod messages;

use super::releases::ID;
use crate::chat::jinja::loops;
use crate::chat::{Classes, Doubt, Jinja, Loading, Request};
use crate::checkpoint::{Chat, Template};
use crate::engine::chat::{
    Call, PromptBuilder, Rendered, Settings, TEMPLATE_FLAG, Target, template_from_the_flag,
};
use crate::engine::flags::Flags;
use crate::engine::version::Version;

/// From here it prepares tools and reasoning as its newest release does.
const AS_TODAY: Version = Version::new(1, 0, 1);
const ON_TRANSFORMERS_5: Version = Version::new(0, 5, 10);
/// From here it takes any of `MEDIA`, wherever it stands in a template, for a sign of parts.
const READS_MEDIA: Version = Version::new(0, 5, 3);
const MEDIA: [&str; 4] = ["image", "audio", "video", "vision"];

/// Parts of the names of the classes whose chats it formats in code.
const IN_CODE: [&str; 5] = ["DeepseekV4", "KimiK3", "Inkling", "ErgoFor", "Ernie5_5"];
/// With these parsers it formats any model's chats in code.
const PARSERS_IN_CODE: [&str; 4] = ["deepseekv32", "deepseekv4", "deepseekv41", "kimi_k3"];
/// The starts of the model types whose requests it adjusts in code.
const ADJUSTED: [&str; 3] = ["qwen4", "minimax_m3", "gigachat4"];

pub struct Builder;

impl PromptBuilder for Builder {
    fn template_name<'a>(&self, flags: &'a Flags) -> Option<&'a str> {
        flags.text("--hf-chat-template-name")
    }

    fn given_template(
        &self,
        flags: &Flags,
        chat: &Chat,
        file: Option<String>,
    ) -> Result<Option<Template>, Doubt> {
        match (flags.text(TEMPLATE_FLAG), self.template_name(flags)) {
            (Some(path), _) if path.ends_with(".jinja") => {
                let source = file.map(|text| text.trim_matches('\n').replace("\\n", "\n"));
                template_from_the_flag(path, source).map(Some)
            }
            (Some(_), _) => Err(Doubt::left_to_the_engine(format!(
                "`{TEMPLATE_FLAG}` names a format that SGLang applies in code"
            ))),
            (None, Some(name)) => match chat.named(name) {
                None if chat.named.len() > 1 => Err(Doubt::new(
                    format!("the target has no chat template named `{name:.60}`"),
                    "correct `--hf-chat-template-name`, with which SGLang will not start",
                )),
                found => Ok(found.cloned()),
            },
            (None, None) => Ok(None),
        }
    }

    fn preferred_template<'a>(&self, chat: &'a Chat, _: &Request) -> Option<&'a Template> {
        let first = chat.named.first().map(|(_, template)| template);
        chat.processor.as_ref().or(first)
    }

    fn formats_in_code(&self, flags: &Flags, target: &Target) -> bool {
        let parser = flags.text("--tool-call-parser").unwrap_or_default();
        target.class_has_one_of(&IN_CODE)
            || PARSERS_IN_CODE.contains(&parser)
            || (target.class_has_one_of(&["DeepseekV3"]) && !target.has_template)
            || target.has_file("tekken.json", "")
            || flags.text("--tokenizer-mode") == Some("mistral")
    }

    fn unfollowed(&self, settings: &Settings, target: &Target) -> Option<String> {
        let config = target.checkpoint.config.as_ref();
        let model_type = config.and_then(|config| config.text("model_type"));
        if model_type.is_some_and(|name| ADJUSTED.iter().any(|start| name.starts_with(start))) {
            return Some(format!("for this model, {ID}"));
        }
        let older = settings.version.filter(|version| *version < AS_TODAY)?;
        Some(format!("{ID} {older}"))
    }

    fn own_fields(&self) -> &'static [&'static str] {
        &["reasoning", "thinking"]
    }

    fn tokenizer(&self, settings: &Settings) -> Loading {
        Loading {
            classes: if settings.is_before(ON_TRANSFORMERS_5) {
                Classes::Never
            } else {
                Classes::Always
            },
            imposes_the_class: false,
            obeys_add_bos_token: true,
            runs_remote_code: settings.flags.has("--trust-remote-code"),
        }
    }

    fn takes_parts(&self, settings: &Settings, jinja: &Jinja) -> bool {
        let has_media = MEDIA.iter().any(|word| jinja.mentions(word));
        let names = ["message", "msg", "m"].into();
        let is_over_content = |each: &loops::Loop| loops::is_content_of(each.over, &names);
        (has_media && !settings.is_before(READS_MEDIA))
            || loops::of(&jinja.tags()).iter().any(is_over_content)
    }

    fn render(&self, call: &mut Call) -> Result<Rendered, String> {
        messages::render(call)
    }
}
