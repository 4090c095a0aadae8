//! Which bytes of the files the servers are made of.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::words::Words;
use crate::deploy::form::Started;
use crate::deploy::text::Text;
use crate::finding::Document;

/// For each document, spans that are in order and apart.
pub struct Used(HashMap<*const Document, Vec<Range<usize>>>);

impl Used {
    pub fn by<'a>(started: impl Iterator<Item = &'a Started>, marks: &Words) -> Self {
        let mut spans: HashMap<_, Vec<_>> = HashMap::new();
        let processes = started.flat_map(Started::processes);
        for process in processes {
            let place = &process.place;
            let variables = place.environment.iter();
            let switches = variables.filter(|(name, _)| marks.find(name).is_some());
            let words = process.argv.iter().chain(switches.map(|(_, value)| value));
            for text in words
                .chain(&place.replaced)
                .cloned()
                .chain(process.settings())
            {
                for piece in text.pieces() {
                    let own = spans.entry(Arc::as_ptr(&piece.document)).or_default();
                    own.push(piece.span());
                }
            }
        }
        for own in spans.values_mut() {
            own.sort_by_key(|span| span.start);
            own.dedup_by(|next, last| {
                let overlaps = next.start <= last.end;
                if overlaps {
                    last.end = last.end.max(next.end);
                }
                overlaps
            });
        }
        Self(spans)
    }

    pub fn has_any_of(&self, text: &Text) -> bool {
        text.pieces().iter().any(|piece| {
            let Some(spans) = self.0.get(&Arc::as_ptr(&piece.document)) else {
                return false;
            };
            let span = piece.span();
            let next = spans.get(spans.partition_point(|used| used.end <= span.start));
            next.is_some_and(|used| used.start < span.end)
        })
    }
}
