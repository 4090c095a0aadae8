//! How vLLM makes a prompt of a chat request.

mod content_format;
mod messages;

use super::releases::ID;
use crate::chat::{Classes, Doubt, Jinja, Loading, Request};
use crate::checkpoint::{Chat, Template};
use crate::engine::chat::{
    Call, PromptBuilder, Rendered, Settings, TEMPLATE_FLAG, Target, template_from_the_flag,
};
use crate::engine::flags::Flags;
use crate::engine::version::Version;

/// From here it prepares tools and reasoning as its newest release does.
const AS_TODAY: Version = Version::new(0, 27, 0);
/// Parts of the names of the classes whose chats it formats in code.
const IN_CODE: [&str; 8] = [
    "DeepseekV32",
    "DeepseekV4",
    "KimiK3",
    "Inkling",
    "GptOss",
    "HYV4VL",
    "MoonshotKimia",
    "Alpamayo2Super",
];

pub struct Builder {
    is_exact: bool,
}

impl Builder {
    pub const EXACT: Self = Self { is_exact: true };
    /// Without what only vLLM does, which leaves what engines have in common.
    pub const COMMON: Self = Self { is_exact: false };
}

impl PromptBuilder for Builder {
    fn given_template(
        &self,
        flags: &Flags,
        _: &Chat,
        file: Option<String>,
    ) -> Result<Option<Template>, Doubt> {
        let Some(given) = flags.text(TEMPLATE_FLAG) else {
            return Ok(None);
        };
        // A path with a variable in it is no template.
        let is_a_template = given.contains("{{") || given.contains("{%");
        template_from_the_flag(given, file.or(is_a_template.then(|| given.to_owned()))).map(Some)
    }

    fn preferred_template<'a>(&self, chat: &'a Chat, request: &Request) -> Option<&'a Template> {
        if request.options.tools().is_empty() {
            chat.processor.as_ref().filter(|_| self.is_exact)
        } else {
            chat.named("tool_use")
        }
    }

    fn formats_in_code(&self, flags: &Flags, target: &Target) -> bool {
        let is_mistral = target.has_file("consolidated", ".safetensors")
            && (target.has_file("tekken.json", "") || target.has_file("tokenizer.model.v", ""));
        match flags.text("--tokenizer-mode").unwrap_or("auto") {
            "auto" => target.class_has_one_of(&IN_CODE) || is_mistral,
            "hf" | "slow" => target.class_has_one_of(&["GptOss"]),
            _ => true,
        }
    }

    fn unfollowed(&self, settings: &Settings, _: &Target) -> Option<String> {
        let older = settings.version.filter(|version| *version < AS_TODAY)?;
        Some(format!("{ID} {older}"))
    }

    fn own_fields(&self) -> &'static [&'static str] {
        &["truncate_prompt_tokens"]
    }

    fn tokenizer(&self, settings: &Settings) -> Loading {
        Loading {
            classes: Classes::ByModelType,
            imposes_the_class: self.is_exact,
            obeys_add_bos_token: false,
            runs_remote_code: !self.is_exact || settings.flags.has("--trust-remote-code"),
        }
    }

    fn takes_parts(&self, settings: &Settings, jinja: &Jinja) -> bool {
        content_format::takes_parts(settings, &jinja.tags())
    }

    fn render(&self, call: &mut Call) -> Result<Rendered, String> {
        messages::render(call, self.is_exact)
    }
}
