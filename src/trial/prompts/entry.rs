//! One JSON object of a prompt file.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Answer, Content, Message, Prompt};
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
    category: Option<String>,
    input_ids: Option<Vec<u32>>,
    output_ids: Option<Vec<u32>>,
    messages: Option<Vec<Message>>,
    prompt: Option<Value>,
    turns: Option<Vec<String>>,
    #[serde(borrow)]
    conversations: Option<&'a RawValue>,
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
        let fields: Fields = serde_json::from_str(json).map_err(|cause| within_entry(&cause))?;
        let id = match fields.id.or(fields.question_id) {
            Some(Value::String(id)) => id,
            Some(other) => other.to_string(),
            None => default_id,
        };
        let prompt = |(content, answer)| Prompt {
            id,
            category: fields.category,
            content,
            answer,
        };
        // Later turns answer a reply that only a run can give.
        let first_turn = fields.turns.and_then(|turns| turns.into_iter().next());
        let text = fields.prompt.or(first_turn.map(Value::from));
        let answer = fields.output_ids.map(Answer::Ids);
        let parts = match (fields.input_ids, fields.messages, text) {
            (Some(ids), ..) if ids.is_empty() => return Err("`input_ids` is empty".to_owned()),
            (Some(ids), ..) => (Content::Ids(ids), answer),
            (None, Some(messages), _) => chat(messages, answer)?,
            (None, None, Some(Value::String(text))) if !text.trim().is_empty() => {
                (Content::user(&text), answer)
            }
            (None, None, Some(_)) => return Err("its prompt is empty, or is not text".to_owned()),
            (None, None, None) => {
                let turns = fields.conversations.ok_or_else(|| without_a_prompt(json))?;
                let turns: Vec<Turn> = serde_json::from_str(turns.get())
                    .map_err(|_| "`conversations` is not a list of `from` and `value`")?;
                require_a_known_opener(&turns)?;
                return Ok(Self::Conversation(opening(&turns).map(prompt)));
            }
        };
        Ok(Self::Prompt(prompt(parts)))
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
    mut answer: Option<Answer>,
) -> Result<(Content, Option<Answer>), String> {
    // A data set's conversation ends with the answer, which is the target's to write.
    while let Some(last) = messages.pop_if(|last| last.role == "assistant") {
        answer = (last.content.as_str())
            .map(|text| Answer::Text(text.to_owned()))
            .or(answer);
    }
    if messages.is_empty() {
        return Err("`messages` has nothing to answer".to_owned());
    }
    match (messages.iter()).find(|m| m.content.is_null() && m.rest.is_empty()) {
        Some(blank) => Err(format!("its `{}` message has no `content`", blank.role)),
        None => Ok((Content::Chat(messages), answer)),
    }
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
fn opening(turns: &[Turn]) -> Option<(Content, Option<Answer>)> {
    let (mut messages, mut answer) = (Vec::with_capacity(1), None);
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
    (messages.last()?.role == "user").then(|| (Content::Chat(messages), answer.map(Answer::Text)))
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
        }
        let mut line = Line {
            id: &self.id,
            category: self.category.as_deref(),
            ..Line::default()
        };
        match &self.content {
            Content::Chat(messages) => line.messages.clone_from(messages),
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
