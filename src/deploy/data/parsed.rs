//! The documents of one file. One that is broken hides none of the others.

use super::node::Node;
use super::{toml, yaml};
use crate::deploy::text::Text;

#[derive(Default)]
pub struct Parsed {
    pub documents: Vec<Node>,
    /// Each with the cause.
    pub broken: Vec<(Text, String)>,
}

impl Parsed {
    pub fn of(text: &Text, is_toml: bool) -> Self {
        let mut parsed = Self::default();
        if is_toml {
            parsed.add(text, toml::document(text).map(|root| vec![root]));
            return parsed;
        }
        // YAML lets no string hold such a line, and no alias reach across it.
        let starts = text.match_indices("\n---").map(|(at, _)| at + 1);
        let is_a_marker = |at: &usize| !text[at + 3..].starts_with(|c: char| !c.is_whitespace());
        let mut start = 0;
        let mut lines_before = 0;
        for end in starts.filter(is_a_marker).chain([text.len()]) {
            let part = text.slice(start..end);
            parsed.add(&part, yaml::documents_after(lines_before, &part));
            lines_before += part.matches('\n').count();
            start = end;
        }
        parsed
    }

    fn add(&mut self, text: &Text, documents: Result<Vec<Node>, String>) {
        match documents {
            Ok(all) => self
                .documents
                .extend(all.into_iter().filter(|one| !one.is_null())),
            Err(cause) => self.broken.push((text.clone(), cause)),
        }
    }
}
