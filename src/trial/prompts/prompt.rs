//! One prompt, in any of the forms that a file may have.

use std::sync::Arc;

use crate::chat::{Message, Options, Request};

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
    Chat(Request),
    /// A request for a completion, which no template touches.
    Text(String, Arc<Options>),
    Ids(Vec<u32>),
}

impl Content {
    pub(super) fn user(text: &str) -> Self {
        Self::text(text, Options::none())
    }

    pub(super) fn text(text: &str, options: Arc<Options>) -> Self {
        Self::Chat(Request {
            messages: vec![Message::new("user", text)],
            options,
            is_plain_text: true,
        })
    }

    pub(super) fn chat(messages: Vec<Message>, options: Arc<Options>) -> Self {
        Self::Chat(Request {
            messages,
            options,
            is_plain_text: false,
        })
    }
}
