//! What the engines' ways with a request have in common.

use serde_json::{Map, Value, json};

use super::doubt::Doubt;
use super::jinja::Jinja;
use super::serving::Serving;
use crate::trial::prompts::Request;

/// One request on its way through a template.
pub struct Call<'a> {
    pub jinja: &'a Jinja,
    pub serving: &'a Serving,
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
    /// The start of an answer, which SGLang tokenises apart from the rest.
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

/// A tool around its prepared function, with `defer_loading` where both engines put it.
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
