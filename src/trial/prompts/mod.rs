//! Prompt sets: the built-in one, and files of JSON or plain text.

mod entry;
mod file;
mod prompt;

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use prompt::{Answer, Content, Prompt};

use crate::error::{Error, Result};
use crate::support::digest::Digest;
use crate::support::{bounded, limits, text};

/// Records compare runs by this set's digest, so a change to it needs a new name.
const BUILT_IN_NAME: &str = "smoke-1";
const BUILT_IN: &str = include_str!("../smoke-1.jsonl");
const TRANSCRIPTS_NAME: &str = "transcripts-1";
const TRANSCRIPTS: &str = include_str!("../transcripts-1.jsonl");

#[derive(Clone, Debug)]
pub struct PromptSet {
    pub name: String,
    /// With plain line endings and no byte-order mark, so that the digest does not depend on them.
    /// Of a file of conversations it holds only the prompts and answers, which are a small part.
    pub text: String,
    pub prompts: Vec<Prompt>,
}

/// Which prompts were used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PromptSummary {
    pub name: String,
    pub digest: Digest,
    /// Distinct prompts that were used.
    pub count: usize,
}

impl PromptSet {
    pub fn built_in() -> Self {
        let text = BUILT_IN.replace("\r\n", "\n");
        Self::parse(BUILT_IN_NAME, text, true).expect("the built-in set is tested")
    }

    /// Prompts with answers, for when the target is not to write its own.
    pub fn built_in_transcripts() -> Self {
        let text = TRANSCRIPTS.replace("\r\n", "\n");
        let mut set =
            Self::parse(TRANSCRIPTS_NAME, text, true).expect("the built-in set is tested");
        take_as_plain_text(&mut set.prompts, true);
        set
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
        let bytes = bounded::read(path, limits::PROMPT_FILE_BYTES);
        let bytes = bytes.map_err(|cause| Error::unreadable(path, cause))?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Self::decode(&name, path, bytes)
    }

    /// The set that a file called `name` would be, where the bytes are from `path`.
    pub fn from_bytes(name: &str, path: &Path, bytes: &[u8]) -> Result<Self> {
        Self::decode(name, path, bytes.to_vec())
    }

    fn decode(name: &str, path: &Path, bytes: Vec<u8>) -> Result<Self> {
        let fault = |cause: String| Error::unreadable(path, cause);
        let text = text::decode(&bytes).map_err(fault)?;
        drop(bytes);
        let is_json = file::is_json(name, &text);
        Self::parse(name, text, is_json).map_err(|cause| {
            fault(cause).help(
                "a prompt file has one prompt on each line: plain text, or a JSON object with \
                 `messages`, `prompt`, `turns`, `conversations` or `input_ids`",
            )
        })
    }

    fn parse(name: &str, mut text: String, is_json: bool) -> std::result::Result<Self, String> {
        let mut parsed = file::parse(&text, is_json)?;
        if parsed.has_conversations {
            drop(text);
            // The text that is kept has only messages, and must give the same prompts back.
            take_as_plain_text(&mut parsed.prompts, false);
            text = parsed.prompts.iter().map(Prompt::to_line).collect();
        }
        Ok(Self {
            name: name.to_owned(),
            text,
            prompts: parsed.prompts,
        })
    }

    pub fn place_of(&self, prompt: &Prompt) -> String {
        format!("{}, prompt {}", self.name, prompt.id)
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

fn take_as_plain_text(prompts: &mut [Prompt], is_plain_text: bool) {
    for prompt in prompts {
        if let Content::Chat(request) = &mut prompt.content {
            request.is_plain_text = is_plain_text;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chat::{Message, Options};

    fn contents(text: &str, is_json: bool) -> std::result::Result<Vec<Content>, String> {
        let set = PromptSet::parse("x", text.to_owned(), is_json)?;
        Ok(set.prompts.into_iter().map(|p| p.content).collect())
    }

    fn asked(text: &str) -> Content {
        Content::chat(vec![Message::new("user", text)], Options::none())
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
        let expected = [Content::user("Hi"), Content::user("Hi"), asked("Hi")];
        assert_eq!(contents(lines, true).unwrap(), expected);
        assert_eq!(
            contents("[\n{\"prompt\": \"Hi\"}\n]", true).unwrap(),
            [Content::user("Hi")]
        );
        assert_eq!(contents("\n Hi \n", false).unwrap(), [Content::user("Hi")]);
    }

    #[test]
    fn the_marks_of_joined_files_are_no_part_of_a_prompt() {
        let both = Ok(vec![Content::user("Hi"), Content::user("So")]);
        assert_eq!(contents("Hi\n\u{feff}\n\u{feff}So\n", false), both);
        let objects = "{\"prompt\": \"Hi\"}\n\u{feff}{\"prompt\": \"So\"}\n";
        assert_eq!(contents(objects, true), both);
    }

    #[test]
    fn a_question_file_keeps_its_ids_categories_and_digest() {
        let text = r#"{"question_id": 104, "category": "reasoning", "turns": ["Hi", "And?"], "reference": [["a", 1], ""]}"#;
        let set = PromptSet::from_bytes("question.jsonl", Path::new("q"), text.as_bytes()).unwrap();
        let expected = Prompt {
            id: "104".to_owned(),
            category: Some("reasoning".to_owned()),
            content: Content::user("Hi"),
            answer: None,
        };
        assert_eq!(set.prompts, [expected]);
        assert_eq!(set.digest(), Digest::sha256(text.as_bytes()));
    }

    #[test]
    fn a_conversation_is_read_up_to_its_first_answer_or_passed_over() {
        let entries = [
            r#"{"id": "a_0", "conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Yo", "markdown": {}}, {"from": "human", "value": "\ud83d"}]}"#,
            r#"{"id": "a_9", "conversations": [{"from": "gpt", "value": "So"}, {"from": "human", "value": "Hm"}]}"#,
            r#"{"id": "b", "conversations": []}"#,
            r#"{"id": "c", "conversations": [{"from": "human", "value": " "}]}"#,
            r#"{"id": "d", "conversations": [{"from": "user", "value": "\ud83d"}]}"#,
            r#"{"id": "e", "conversations": [{"from": "system", "value": "S"}, {"from": "bing", "value": "So"}]}"#,
            r#"{"conversations": [{"role": "system", "content": "S"}, {"role": "user", "content": "Hi"}]}"#,
        ];
        let expected = [
            Prompt {
                id: "a_0".to_owned(),
                category: None,
                content: asked("Hi"),
                answer: Some(Answer::Text("Yo".to_owned())),
            },
            Prompt {
                id: "line-7".to_owned(),
                category: None,
                content: Content::chat(
                    vec![Message::new("system", "S"), Message::new("user", "Hi")],
                    Options::none(),
                ),
                answer: None,
            },
        ];
        let read = |text: &str| PromptSet::from_bytes("dump", Path::new("d"), text.as_bytes());
        let lines = read(&entries.join("\n")).unwrap();
        let array = read(&format!("[\n  {}\n]", entries.join(",\n  "))).unwrap();
        // A record saves the text, and must get the same set back from it.
        for set in [&lines, &array, &read(&lines.text).unwrap()] {
            assert_eq!(set.prompts, expected);
            assert_eq!(set.digest(), lines.digest());
        }
        let none = read(&entries[1..6].join("\n")).unwrap_err().message;
        assert!(none.contains("none of its conversations"), "{none}");
        let from = |speaker| read(&entries.join("\n").replacen("human", speaker, 1));
        assert_eq!(from(" Human ").unwrap().prompts, expected);
        assert!(
            from("customer")
                .unwrap_err()
                .message
                .contains("from `customer`")
        );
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
