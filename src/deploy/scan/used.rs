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
    pub fn by(started: &[Started], marks: &Words) -> Self {
        let mut spans: HashMap<_, Vec<_>> = HashMap::new();
        let processes = started.iter().flat_map(Started::processes);
        for process in processes {
            let place = &process.place;
            let variables = place.environment.iter();
            let switches = variables.filter(|(name, _)| marks.find(name).is_some());
            let settings = process.argv.iter().filter_map(|word| {
                let file = word.split_once('=').map_or(word.as_str(), |(_, file)| file);
                let is_data = [".yaml", ".yml", ".json"].iter().any(|e| file.ends_with(e));
                is_data.then(|| place.read(file))?
            });
            let words = process.argv.iter().chain(switches.map(|(_, value)| value));
            for text in words.cloned().chain(settings) {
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
