//! What an engine's folder says of how it makes a prompt of a chat request.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::flags::{Flags, object_of};
use super::version::Version;
use crate::chat::{Doubt, Jinja, Loading, Request};
use crate::checkpoint::{Chat, Checkpoint, Template};
use crate::source::Source;

pub const TEMPLATE_FLAG: &str = "--chat-template";
pub const DEFAULTS_FLAG: &str = "--default-chat-template-kwargs";

pub trait PromptBuilder: Sync {
    /// The name of one of the target's templates, if the flags ask for one.
    fn template_name<'a>(&self, _flags: &'a Flags) -> Option<&'a str> {
        None
    }

    /// The template that the flags give. `file` is the text of the file that `TEMPLATE_FLAG` names.
    fn given_template(
        &self,
        flags: &Flags,
        chat: &Chat,
        file: Option<String>,
    ) -> Result<Option<Template>, Doubt>;

    /// The template that it prefers to the target's default, when the flags give none.
    fn preferred_template<'a>(&self, chat: &'a Chat, request: &Request) -> Option<&'a Template>;

    /// Whether it formats this target's chats in code, and not with a template.
    fn formats_in_code(&self, flags: &Flags, target: &Target) -> bool;

    /// The engine, if only plain conversations are prepared here as it prepares them.
    fn unfollowed(&self, settings: &Settings, target: &Target) -> Option<String>;

    /// The fields of a request that it obeys and others may not, and that are not reproduced here.
    fn own_fields(&self) -> &'static [&'static str];

    fn tokenizer(&self, settings: &Settings) -> Loading;

    /// Whether it takes the template to want a message's content as a list of parts.
    fn takes_parts(&self, settings: &Settings, jinja: &Jinja) -> bool;

    fn render(&self, call: &mut Call) -> Result<Rendered, String>;
}

/// How the engine is started.
#[derive(Default)]
pub struct Settings {
    /// The newest when absent.
    pub version: Option<Version>,
    pub flags: Flags,
}

pub struct Target<'a> {
    pub checkpoint: &'a Checkpoint,
    pub source: &'a Source,
    /// Its own, or one that the flags give.
    pub has_template: bool,
}

impl Settings {
    pub fn is_before(&self, version: Version) -> bool {
        self.version.is_some_and(|ours| ours < version)
    }

    /// The JSON object that a flag gives, whole or as `--flag.key value`.
    pub fn object(&self, flag: &str) -> Map<String, Value> {
        let mut object = self.flags.object(flag);
        object.extend(object_of(&self.flags.dotted_keys(flag)));
        object
    }
}

impl Target<'_> {
    pub fn class_has_one_of(&self, parts: &[&str]) -> bool {
        let class = self.checkpoint.architecture().unwrap_or_default();
        parts.iter().any(|part| class.contains(part))
    }

    pub fn has_file(&self, start: &str, end: &str) -> bool {
        let mut names = self.source.top_level_names();
        names.any(|name| name.starts_with(start) && name.ends_with(end))
    }
}

/// The template that `TEMPLATE_FLAG` gives as `given`, if its `source` could be had.
pub fn template_from_the_flag(given: &str, source: Option<String>) -> Result<Template, Doubt> {
    let unreadable = || {
        let name = Path::new(given).file_name().unwrap_or_default().display();
        Doubt::new(
            format!("{name}, which `{TEMPLATE_FLAG}` names, cannot be read here as UTF-8"),
            "put the file at that path, or keep a copy beside the pair file and name that",
        )
    };
    Ok(Template {
        file: TEMPLATE_FLAG,
        source: source.ok_or_else(unreadable)?,
    })
}

/// One request on its way through a template.
pub struct Call<'a> {
    pub jinja: &'a Jinja,
    /// Whether the engine takes the template to want content as a list of parts.
    pub takes_parts: bool,
    pub settings: &'a Settings,
    pub request: &'a Request,
    pub thinking: Option<bool>,
    /// What the template is given beside the messages.
    pub variables: Map<String, Value>,
    pub doubts: &'a mut Vec<Doubt>,
}

/// A prompt before it is tokenised.
#[derive(PartialEq)]
pub struct Rendered {
    pub text: String,
    pub add_special_tokens: bool,
    /// The start of an answer, if it is tokenised apart from the rest.
    pub opening: String,
}

impl Call<'_> {
    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.variables.insert(name.to_owned(), value.into());
    }

    /// A mode's switch outranks the request's.
    pub fn render(&mut self, messages: &[Value]) -> Result<String, String> {
        if let Some(is_on) = self.thinking {
            // Qwen's and GLM's name for the switch, and then DeepSeek's and Granite's.
            self.set("enable_thinking", is_on);
            self.set("thinking", is_on);
        }
        self.jinja.render(messages, &self.variables)
    }
}

impl Rendered {
    pub fn bare(text: String, add_special_tokens: bool) -> Self {
        Self {
            text,
            add_special_tokens,
            opening: String::new(),
        }
    }
}

/// A tool around its prepared function, with `defer_loading` where engines put it.
pub fn with_function(given: &Value, mut function: Value) -> Value {
    const DEFER: &str = "defer_loading";
    let mut flags = [&given["function"][DEFER], &given[DEFER]].into_iter();
    if let Some(flag) = flags.find(|flag| !flag.is_null()) {
        function[DEFER] = flag.clone();
    }
    let mut tool = json!({"type": "function", "function": function});
    if !given[DEFER].is_null() {
        tool[DEFER] = given[DEFER].clone();
    }
    tool
}
