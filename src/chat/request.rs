//! A chat request: its messages, and the other fields that bear on the prompt.

use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Most prompts have none, and a file may have a million.
static NO_OPTIONS: LazyLock<Arc<Options>> = LazyLock::new(Arc::default);

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub messages: Vec<Message>,
    pub options: Arc<Options>,
    /// Whether it was given as text and not as messages, so that a base model can take it bare.
    pub is_plain_text: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub role: String,
    /// Text, a list of parts, or null.
    #[serde(default)]
    pub content: Value,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

/// A field is loose JSON where a data set may have a column of its name. Engines pass over any
/// field that is not here, or use it only to sample.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub tools: Value,
    pub tool_choice: Value,
    pub documents: Value,
    pub chat_template_kwargs: Option<Map<String, Value>>,
    pub reasoning_effort: Value,
    pub add_generation_prompt: Option<bool>,
    pub continue_final_message: Option<bool>,
    pub add_special_tokens: Option<bool>,
    // These are read only to say that they are not reproduced.
    pub chat_template: Value,
    pub system: Value,
    pub functions: Value,
    pub reasoning: Value,
    pub thinking: Value,
    pub response_format: Value,
    pub truncate_prompt_tokens: Value,
    pub suffix: Value,
    /// OpenAI's client sends these beside the others.
    extra_body: Option<Map<String, Value>>,
}

impl Options {
    pub fn none() -> Arc<Self> {
        NO_OPTIONS.clone()
    }

    pub fn parse(json: &str) -> serde_json::Result<Arc<Self>> {
        let mut options: Self = serde_json::from_str(json)?;
        if let Some(extra) = options.extra_body.take() {
            let mut fields = options.fields();
            fields.extend(extra);
            options = serde_json::from_value(fields.into())?;
        }
        // As text, these are a data set's worked answer.
        for field in [&mut options.reasoning, &mut options.thinking] {
            if !field.is_object() {
                field.take();
            }
        }
        Ok(if options == **NO_OPTIONS {
            Self::none()
        } else {
            Arc::new(options)
        })
    }

    /// Those that are given.
    pub fn fields(&self) -> Map<String, Value> {
        let mut fields = match serde_json::to_value(self) {
            Ok(Value::Object(fields)) => fields,
            _ => unreachable!("a struct with string keys is an object"),
        };
        fields.retain(|_, value| !value.is_null());
        fields
    }

    pub fn tools(&self) -> &[Value] {
        items(&self.tools)
    }
}

impl Message {
    pub fn new(role: &str, text: impl Into<Value>) -> Self {
        Self {
            role: role.to_owned(),
            content: text.into(),
            rest: Map::new(),
        }
    }

    /// Null where it is absent.
    pub fn field(&self, name: &str) -> &Value {
        self.rest.get(name).unwrap_or(&Value::Null)
    }

    pub fn tool_calls(&self) -> &[Value] {
        items(self.field("tool_calls"))
    }

    pub fn reasoning(&self) -> Option<&str> {
        self.field("reasoning")
            .as_str()
            .or(self.field("reasoning_content").as_str())
    }

    /// With `separator` between its parts.
    pub fn text(&self, separator: &str) -> String {
        let parts = items(&self.content).iter().filter_map(text_of_part);
        Vec::from_iter(self.content.as_str().into_iter().chain(parts)).join(separator)
    }

    /// The type of each part that is not text.
    pub fn other_parts(&self) -> impl Iterator<Item = &str> {
        let others = items(&self.content).iter();
        others
            .filter(|part| text_of_part(part).is_none())
            .map(|part| part["type"].as_str().unwrap_or("unknown"))
    }

    /// Refuses what no engine would take for a message.
    pub fn check(&self) -> Result<(), String> {
        let is_broken = |part: &Value| {
            !(part.is_string() || part.is_object())
                || (part["type"] == "text" && !part["text"].is_string())
        };
        let fault = match &self.content {
            Value::Null if self.rest.is_empty() && self.role != "assistant" => "has no `content`",
            Value::Array(parts) if parts.iter().any(is_broken) => "has a part with no `text`",
            Value::Bool(_) | Value::Number(_) | Value::Object(_) => {
                "has `content` that is neither text nor a list of parts"
            }
            _ if !self.field("tool_calls").is_array() && !self.field("tool_calls").is_null() => {
                "has `tool_calls` that are not a list"
            }
            _ => return Ok(()),
        };
        Err(format!("its `{:.60}` message {fault}", self.role))
    }
}

/// Absent for an image, a sound and the like.
pub fn text_of_part(part: &Value) -> Option<&str> {
    match part["type"].as_str() {
        None => part.as_str(),
        Some("text" | "input_text" | "output_text") => part["text"].as_str(),
        Some(kind @ ("refusal" | "thinking")) => part[kind].as_str(),
        Some(_) => None,
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
