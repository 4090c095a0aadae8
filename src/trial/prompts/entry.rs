//! One JSON object of a prompt file.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::prompt::{Answer, Content, Prompt};
use crate::chat::{Message, Options};
use crate::support::text;

const KEYS: [&str; 5] = ["messages", "prompt", "turns", "conversations", "input_ids"];
const USERS: [&str; 2] = ["human", "user"];
const ASSISTANTS: [&str; 6] = ["gpt", "chatgpt", "bing", "bard", "assistant", "model"];

pub enum Entry {
    Prompt(Prompt),
    /// From ShareGPT, where many have no opening to answer.
    Conversation(Option<Prompt>),
}

#[derive(Deserialize)]
struct Fields<'a> {
    id: Option<Value>,
    question_id: Option<Value>,
    custom_id: Option<Value>,
    category: Option<String>,
    input_ids: Option<Vec<u32>>,
    output_ids: Option<Vec<u32>>,
    messages: Option<Vec<Message>>,
    prompt: Option<Value>,
    turns: Option<Vec<String>>,
    #[serde(borrow)]
    conversations: Option<&'a RawValue>,
    /// The request in a line of a batch file.
    #[serde(borrow)]
    body: Option<&'a RawValue>,
    /// Beside `prompt`, these two mark a logged request for a completion.
    model: Option<IgnoredAny>,
    max_tokens: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Turn<'a> {
    #[serde(alias = "role")]
    from: String,
    /// Decoded only if it is used: most of a dump is later turns, and some split a surrogate pair.
    #[serde(borrow, alias = "content")]
    value: Option<&'a RawValue>,
}

impl Turn<'_> {
    fn speaker(&self) -> String {
        self.from.trim().to_lowercase()
    }
}

impl Entry {
    pub fn parse(json: &str, default_id: String) -> Result<Self, String> {
        if !json.starts_with('{') {
            return Err("it is not a JSON object".to_owned());
        }
        Self::read(json, default_id, false)
    }

    /// A body is a request as it was sent, so none of it is an answer.
    fn read(json: &str, default_id: String, is_body: bool) -> Result<Self, String> {
        let fields: Fields = serde_json::from_str(json).map_err(|cause| within_entry(&cause))?;
        let options = Options::parse(json).map_err(|cause| within_entry(&cause))?;
        let id = match fields.id.or(fields.question_id).or(fields.custom_id) {
            Some(Value::String(id)) => id,
            Some(other) => other.to_string(),
            None => default_id,
        };
        let is_completion = fields.prompt.is_some()
            && (is_body || (fields.model.is_some() && fields.max_tokens.is_some()));
        // Later turns answer a reply that only a run can give.
        let first_turn = fields.turns.and_then(|turns| turns.into_iter().next());
        let text = fields.prompt.or(first_turn.map(Value::from));
        let answer = fields.output_ids.map(Answer::Ids);
        let body = fields
            .body
            .map(RawValue::get)
            .filter(|b| !is_body && b.starts_with('{'));
        let prompt = |id, (content, answer)| Prompt {
            id,
            category: fields.category,
            content,
            answer,
        };
        let parts = match (fields.input_ids, fields.messages, text, body) {
            (Some(ids), ..) if ids.is_empty() => return Err("`input_ids` is empty".to_owned()),
            (Some(ids), ..) => (Content::Ids(ids), answer),
            (None, Some(messages), ..) => chat(messages, options, answer, is_body)?,
            (None, None, Some(text), _) => (single(text, options, is_completion)?, answer),
            (None, None, None, Some(body)) => {
                let entry = Self::read(body, id, true);
                return match entry.map_err(|cause| format!("in its `body`, {cause}"))? {
                    Self::Prompt(sent) => Ok(Self::Prompt(prompt(sent.id, (sent.content, answer)))),
                    conversation => Ok(conversation),
                };
            }
            (None, None, None, None) => {
                let turns = fields.conversations.ok_or_else(|| without_a_prompt(json))?;
                let turns: Vec<Turn> = serde_json::from_str(turns.get())
                    .map_err(|_| "`conversations` is not a list of `from` and `value`")?;
                require_a_known_opener(&turns)?;
                let opening = opening(&turns, options);
                return Ok(Self::Conversation(opening.map(|parts| prompt(id, parts))));
            }
        };
        Ok(Self::Prompt(prompt(id, parts)))
    }
}

/// A request for a completion may also give token ids, or a list of one prompt.
fn single(prompt: Value, options: Arc<Options>, is_completion: bool) -> Result<Content, String> {
    match prompt {
        Value::String(text) if !text.trim().is_empty() => Ok(if is_completion {
            Content::Text(text, options)
        } else {
            Content::text(&text, options)
        }),
        Value::Array(mut items) if is_completion && items.len() == 1 && !items[0].is_number() => {
            single(items.remove(0), options, true)
        }
        Value::Array(items) if is_completion && !items.is_empty() => {
            let ids = serde_json::from_value(items.into());
            Ok(Content::Ids(ids.map_err(
                |_| "its `prompt` is a list of several; give each a line of its own",
            )?))
        }
        _ => Err("its prompt is empty, or is not text".to_owned()),
    }
}

/// serde counts lines from the start of the entry, which would mislead.
pub fn within_entry(cause: &serde_json::Error) -> String {
    let message = cause.to_string();
    let (what, _) = message.rsplit_once(" at line ").unwrap_or((&message, ""));
    match cause.line() {
        1 => format!("{what} at column {}", cause.column()),
        _ => what.to_owned(),
    }
}

fn without_a_prompt(json: &str) -> String {
    let keys: BTreeMap<String, IgnoredAny> = serde_json::from_str(json).unwrap_or_default();
    let mut strange = keys.keys().filter(|key| !KEYS.contains(&key.as_str()));
    match strange.find_map(|key| Some((key, text::nearest(key, KEYS)?))) {
        Some((key, meant)) => format!("it has no prompt; is `{key:.60}` meant to be `{meant}`?"),
        None => {
            "it has no `messages`, `prompt`, `turns`, `conversations` or `input_ids`".to_owned()
        }
    }
}

fn chat(
    mut messages: Vec<Message>,
    options: Arc<Options>,
    mut answer: Option<Answer>,
    is_body: bool,
) -> Result<(Content, Option<Answer>), String> {
    let is_whole = is_body
        || options.continue_final_message == Some(true)
        || options.add_generation_prompt == Some(false);
    // A data set's conversation ends with the answer, which is the target's to write.
    while let Some(last) = messages.pop_if(|last| !is_whole && last.role == "assistant") {
        if !last.content.is_null() {
            answer = Some(Answer::Text(last.text("\n")));
        }
    }
    if messages.is_empty() {
        return Err("`messages` has nothing to answer".to_owned());
    }
    messages.iter().try_for_each(Message::check)?;
    Ok((Content::chat(messages, options), answer))
}

/// Passing over such a conversation would shrink the set without a word.
fn require_a_known_opener(turns: &[Turn]) -> Result<(), String> {
    match turns
        .iter()
        .map(Turn::speaker)
        .find(|speaker| speaker != "system")
    {
        Some(speaker) if !USERS.contains(&&*speaker) && !ASSISTANTS.contains(&&*speaker) => {
            Err(format!(
                "it begins with a turn from `{speaker:.60}`, and a user's is from `human` or `user`"
            ))
        }
        _ => Ok(()),
    }
}

/// What is said before the assistant's first turn, if a user says any of it, and that turn.
fn opening(turns: &[Turn], options: Arc<Options>) -> Option<(Content, Option<Answer>)> {
    let mut messages = Vec::with_capacity(1);
    let mut answer = None;
    for turn in turns {
        let text = turn
            .value
            .and_then(|value| serde_json::from_str::<String>(value.get()).ok());
        let text = text.filter(|text| !text.trim().is_empty());
        match turn.speaker().as_str() {
            "system" => messages.extend(text.map(|text| Message::new("system", text))),
            from if USERS.contains(&from) => messages.push(Message::new("user", text?)),
            from => {
                answer = text.filter(|_| ASSISTANTS.contains(&from));
                break;
            }
        }
    }
    (messages.last()?.role == "user")
        .then(|| (Content::chat(messages, options), answer.map(Answer::Text)))
}

impl Prompt {
    /// An entry that is read as this prompt.
    pub(super) fn to_line(&self) -> String {
        #[derive(Default, Serialize)]
        struct Line<'a> {
            id: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            category: Option<&'a str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            input_ids: Option<&'a [u32]>,
            #[serde(skip_serializing_if = "Option::is_none")]
            output_ids: Option<&'a [u32]>,
            #[serde(skip_serializing_if = "Vec::is_empty")]
            messages: Vec<Message>,
            #[serde(flatten)]
            others: Map<String, Value>,
        }
        let mut line = Line {
            id: &self.id,
            category: self.category.as_deref(),
            ..Line::default()
        };
        match &self.content {
            Content::Chat(request) => {
                line.messages.clone_from(&request.messages);
                line.others = request.options.fields();
            }
            Content::Text(text, options) => {
                let mut body = options.fields();
                body.insert("prompt".to_owned(), (&**text).into());
                line.others.insert("body".to_owned(), body.into());
            }
            Content::Ids(ids) => line.input_ids = Some(ids),
        }
        match &self.answer {
            Some(Answer::Text(text)) => line.messages.push(Message::new("assistant", &**text)),
            Some(Answer::Ids(ids)) => line.output_ids = Some(ids),
            None => {}
        }
        serde_json::to_string(&line).expect("it has only string keys") + "\n"
    }
}
