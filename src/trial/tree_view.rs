//! One round's tree in words, to be drawn. It holds generated text, so no record keeps it.

use super::chat::Encoder;
use super::setup::Encoded;
use crate::runtime::Generation;

/// How much of the text before the root is shown.
const CONTEXT_TOKENS: usize = 12;

#[derive(Clone, Debug, PartialEq)]
pub struct TreeView {
    /// The prompt's id.
    pub prompt: String,
    pub context: String,
    /// The root first, and a parent before its children.
    pub nodes: Vec<Node>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub text: String,
    pub parent: Option<usize>,
    pub is_accepted: bool,
}

impl TreeView {
    /// Of the first round in which most was accepted.
    pub fn of(prompt: &Encoded, generation: &Generation, encoder: &Encoder) -> Option<Self> {
        let round = generation
            .rounds
            .iter()
            .rev()
            .max_by_key(|round| round.path.len())?;
        let before = [&prompt.ids[..], generation.output_ids.get(..round.at)?].concat();
        let node = |(number, (token, parent)): (usize, (&u32, &Option<usize>))| Node {
            text: Some(encoder.decode(&[*token]))
                .filter(|text| !text.is_empty())
                .unwrap_or(format!("#{token}")),
            parent: *parent,
            is_accepted: round.path.contains(&number),
        };
        Some(Self {
            prompt: prompt.prompt.id.clone(),
            context: encoder.decode(&before[before.len().saturating_sub(CONTEXT_TOKENS)..]),
            nodes: round
                .tokens
                .iter()
                .zip(&round.parents)
                .enumerate()
                .map(node)
                .collect(),
        })
    }
}
