//! Prompt sets: the built-in one, and files of JSON Lines or plain text.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::results::PromptSummary;
use crate::error::{Error, Result};
use crate::support::digest::Digest;
use crate::support::text;

/// Records compare runs by this set's digest, so a change to it needs a new name.
const BUILT_IN_NAME: &str = "smoke-1";
const BUILT_IN: &str = include_str!("smoke-1.jsonl");
const TRANSCRIPTS_NAME: &str = "transcripts-1";
const TRANSCRIPTS: &str = include_str!("transcripts-1.jsonl");
const MOST_FILE_BYTES: u64 = 256 << 20;

#[derive(Clone, Debug)]
pub struct PromptSet {
    pub name: String,
    /// With plain line endings and no byte-order mark, so that the digest does not depend on them.
    pub text: String,
    pub prompts: Vec<Prompt>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Prompt {
    pub id: String,
    pub category: Option<String>,
    pub content: Content,
    /// With one, the prompt can serve as a fixed transcript.
    pub answer: Option<Answer>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Text(String),
    Ids(Vec<u32>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Chat(Vec<Message>),
    Ids(Vec<u32>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub role: String,
    /// Text, or whatever else the template takes.
    #[serde(default)]
    pub content: Value,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Deserialize)]
struct Line {
    id: Option<Value>,
    question_id: Option<Value>,
    category: Option<String>,
    input_ids: Option<Vec<u32>>,
    output_ids: Option<Vec<u32>>,
    messages: Option<Vec<Message>>,
    prompt: Option<Value>,
    turns: Option<Vec<String>>,
}

impl PromptSet {
    pub fn built_in() -> Self {
        let text = BUILT_IN.replace("\r\n", "\n");
        Self::parse(BUILT_IN_NAME, text, true).expect("the built-in set is tested")
    }

    /// Prompts with answers, for when the target is not to write its own.
    pub fn built_in_transcripts() -> Self {
        let text = TRANSCRIPTS.replace("\r\n", "\n");
        Self::parse(TRANSCRIPTS_NAME, text, true).expect("the built-in set is tested")
    }

    pub fn from_texts(texts: &[String]) -> Self {
        let prompt = |(number, text): (usize, &String)| Prompt {
            id: number.to_string(),
            category: None,
            content: Content::user(text),
            answer: None,
        };
        Self {
            name: "--prompt".to_owned(),
            text: texts.join("\n"),
            prompts: (1..).zip(texts).map(prompt).collect(),
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let fault = |cause: String| Error::unreadable(path, cause);
        if std::fs::metadata(path).is_ok_and(|file| file.len() > MOST_FILE_BYTES) {
            return Err(fault(format!("it is over {} MiB", MOST_FILE_BYTES >> 20)));
        }
        let bytes = std::fs::read(path).map_err(|cause| fault(cause.to_string()))?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Self::from_bytes(&name, path, &bytes)
    }

    /// The set that a file called `name` would be, where the bytes are from `path`.
    pub fn from_bytes(name: &str, path: &Path, bytes: &[u8]) -> Result<Self> {
        let fault = |cause: String| Error::unreadable(path, cause);
        let text = text::decode(bytes).map_err(fault)?;
        let extension = Path::new(name)
            .extension()
            .unwrap_or_default()
            .to_ascii_lowercase();
        let is_json = ["jsonl", "ndjson", "json"].iter().any(|e| extension == *e)
            || text.trim_start().starts_with("{\"");
        Self::parse(name, text, is_json).map_err(|cause| {
            fault(cause).help(
                "a prompt file has one prompt on each line: plain text, or a JSON object with \
                 `messages`, `prompt`, `turns` or `input_ids`",
            )
        })
    }

    fn parse(name: &str, text: String, is_json: bool) -> std::result::Result<Self, String> {
        // A JSON array is read as if each item had a line of its own.
        let array = serde_json::from_str::<Vec<Value>>(&text)
            .ok()
            .filter(|_| is_json);
        let items = array.map(|items| {
            items
                .iter()
                .map(|item| format!("{item}\n"))
                .collect::<String>()
        });
        let mut prompts = Vec::new();
        for (number, line) in (1..).zip(items.as_ref().unwrap_or(&text).lines().map(str::trim)) {
            if line.is_empty() {
                continue;
            }
            let id = format!("line-{number}");
            prompts.push(match is_json {
                true => parse_line(line, id).map_err(|cause| format!("line {number}: {cause}"))?,
                false => Prompt {
                    id,
                    category: None,
                    content: Content::user(line),
                    answer: None,
                },
            });
        }
        if prompts.is_empty() {
            return Err("it has no prompts".to_owned());
        }
        Ok(Self {
            name: name.to_owned(),
            text,
            prompts,
        })
    }

    pub fn summary(&self, used: usize) -> PromptSummary {
        PromptSummary {
            name: self.name.clone(),
            digest: self.digest(),
            count: used,
        }
    }

    pub fn digest(&self) -> Digest {
        Digest::sha256(self.text.as_bytes())
    }
}

impl Content {
    fn user(text: &str) -> Self {
        Self::Chat(vec![Message {
            role: "user".to_owned(),
            content: text.into(),
            rest: Map::new(),
        }])
    }
}

fn parse_line(line: &str, default_id: String) -> std::result::Result<Prompt, String> {
    if !line.starts_with('{') {
        return Err("it is not a JSON object".to_owned());
    }
    let line: Line = serde_json::from_str(line)
        .map_err(|cause| cause.to_string().replace("at line 1 column", "at column"))?;
    // Later turns answer a reply that only a run can give.
    let first_turn = line.turns.and_then(|turns| turns.into_iter().next());
    let text = line.prompt.or(first_turn.map(Value::from));
    let mut answer = line.output_ids.map(Answer::Ids);
    let content = match (line.input_ids, line.messages, text) {
        (Some(ids), ..) if ids.is_empty() => return Err("`input_ids` is empty".to_owned()),
        (Some(ids), ..) => Content::Ids(ids),
        (None, Some(mut messages), _) => {
            // A data set's conversation ends with the answer, which is the target's to write.
            while let Some(last) = messages.pop_if(|last| last.role == "assistant") {
                answer = (last.content.as_str())
                    .map(|text| Answer::Text(text.to_owned()))
                    .or(answer);
            }
            if messages.is_empty() {
                return Err("`messages` has nothing to answer".to_owned());
            }
            if let Some(blank) = messages
                .iter()
                .find(|m| m.content.is_null() && m.rest.is_empty())
            {
                return Err(format!("its `{}` message has no `content`", blank.role));
            }
            Content::Chat(messages)
        }
        (None, None, Some(Value::String(text))) if !text.trim().is_empty() => Content::user(&text),
        (None, None, Some(_)) => return Err("its prompt is empty, or is not text".to_owned()),
        _ => return Err("it has no `messages`, `prompt`, `turns` or `input_ids`".to_owned()),
    };
    let id = match line.id.or(line.question_id) {
        Some(Value::String(id)) => id,
        Some(other) => other.to_string(),
        None => default_id,
    };
    Ok(Prompt {
        id,
        category: line.category,
        content,
        answer,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contents(text: &str, is_json: bool) -> std::result::Result<Vec<Content>, String> {
        let set = PromptSet::parse("x", text.to_owned(), is_json)?;
        Ok(set.prompts.into_iter().map(|p| p.content).collect())
    }

    #[test]
    fn the_built_in_set_is_frozen() {
        let set = PromptSet::built_in();
        assert_eq!(set.prompts.len(), 16);
        assert_eq!(
            set.digest().hex(),
            "1f94421ddbbb527e3ae022903696d7a91373036382069ab51cd9706d95258427"
        );
        let set = PromptSet::built_in_transcripts();
        assert_eq!(set.prompts.iter().flat_map(|p| &p.answer).count(), 16);
        assert_eq!(
            set.digest().hex(),
            "b2a4f82955aa8ee868e2cffebd0bea872793d510934760839a83d5220def5edf"
        );
    }

    #[test]
    fn every_form_of_a_prompt_gives_the_same_turn() {
        let lines = r#"{"prompt": "Hi"}

            {"turns": ["Hi", "And then?"], "question_id": 81}
            {"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yo"}]}"#;
        assert_eq!(contents(lines, true).unwrap(), vec![Content::user("Hi"); 3]);
        assert_eq!(
            contents("[\n{\"prompt\": \"Hi\"}\n]", true).unwrap(),
            [Content::user("Hi")]
        );
        assert_eq!(contents("\n Hi \n", false).unwrap(), [Content::user("Hi")]);
    }

    #[test]
    fn a_bad_line_is_named() {
        for bad in [
            "{\"text\": \"Hi\"}",
            "{\"input_ids\": [-1]}",
            "[1]",
            "{",
            r#"{"messages": [{"role": "user"}]}"#,
        ] {
            let error = contents(&format!("{{\"prompt\": \"Hi\"}}\n{bad}"), true).unwrap_err();
            assert!(error.starts_with("line 2: "), "{error}");
        }
    }
}
