//! Which id a tokenizer gives each token, read without building the tokenizer.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::fault::damaged;
use crate::finding::{Document, Finding, Label};
use crate::support::bounded::JsonExtent;
use crate::support::limits::TOKENS;
use crate::support::sniff;

#[derive(Clone, Debug)]
pub struct Vocabulary {
    pub document: Arc<Document>,
    pub tokens: BTreeMap<u32, String>,
    /// The ids that are not the model's own, such as chat markers.
    pub added: BTreeSet<u32>,
}

#[derive(Deserialize)]
struct TokenizerFile<'a> {
    #[serde(default)]
    added_tokens: Vec<AddedToken>,
    #[serde(borrow)]
    model: TokenizerModel<'a>,
}

#[derive(Deserialize)]
struct TokenizerModel<'a> {
    #[serde(borrow)]
    vocab: &'a RawValue,
}

#[derive(Deserialize)]
struct AddedToken {
    id: u32,
    content: String,
}

impl Vocabulary {
    pub fn parse(document: Document) -> Result<Self, Finding> {
        let invalid = |cause| sniff::instead_of_json(document.text.as_bytes(), &cause);
        let read = || {
            let file: TokenizerFile = serde_json::from_str(&document.text).map_err(invalid)?;
            let vocab = file.model.vocab.get();
            TOKENS.check(JsonExtent::of(vocab.as_bytes()).items + file.added_tokens.len())?;
            // Unigram lists tokens with their scores; the other models map tokens to ids.
            let mut tokens: BTreeMap<u32, String> = if vocab.starts_with('[') {
                let scored: Vec<(String, f64)> = serde_json::from_str(vocab).map_err(invalid)?;
                (0..).zip(scored).map(|(id, entry)| (id, entry.0)).collect()
            } else {
                let ids: HashMap<String, u32> = serde_json::from_str(vocab).map_err(invalid)?;
                ids.into_iter().map(|(token, id)| (id, token)).collect()
            };
            let added = file.added_tokens.iter().map(|token| token.id).collect();
            tokens.extend(file.added_tokens.into_iter().map(|t| (t.id, t.content)));
            Ok::<_, String>((tokens, added))
        };
        let fault = |cause: &str| damaged(document.side, &document.file, cause);
        match read() {
            Ok((tokens, _)) if tokens.is_empty() => Err(fault("it has no tokens")),
            Ok((tokens, added)) => Ok(Self {
                document: Arc::new(document),
                tokens,
                added,
            }),
            Err(cause) => Err(fault(&cause)),
        }
    }

    pub fn differing<'a>(&'a self, theirs: &'a Self) -> impl Iterator<Item = u32> {
        let only_theirs = theirs
            .tokens
            .keys()
            .filter(|id| !self.tokens.contains_key(id));
        let ids = self.tokens.keys().chain(only_theirs).copied();
        ids.filter(|id| self.tokens.get(id) != theirs.tokens.get(id))
    }

    /// The first id that the two sides would read differently. Models of one family often differ in
    /// reserved and added tokens; that is harmless as long as no token has two ids.
    pub fn conflict(&self, theirs: &Self) -> Option<u32> {
        let mut ids = self.differing(theirs).peekable();
        ids.peek()?;
        let their_ids: HashMap<&String, &u32> = theirs.tokens.iter().map(|(i, t)| (t, i)).collect();
        ids.find(|id| {
            let is_ordinary =
                |side: &Vocabulary| side.tokens.contains_key(id) && !side.added.contains(id);
            let has_moved = self
                .tokens
                .get(id)
                .is_some_and(|t| their_ids.contains_key(t));
            is_ordinary(self) || is_ordinary(theirs) || has_moved
        })
    }

    /// Points at the token with this id, where the file spells it as serde does.
    pub fn label(&self, id: u32, text: impl Into<String>) -> Option<Label> {
        let quoted = serde_json::to_string(self.tokens.get(&id)?).ok()?;
        let source = &self.document.text;
        let as_key = source.find(&format!("{quoted}: {id}"));
        let start = as_key.or_else(|| source.find(&quoted))?;
        let span = start..start + quoted.len();
        Some(Label::new(&self.document, span, text))
    }
}
