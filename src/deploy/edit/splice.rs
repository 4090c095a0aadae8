//! Text that takes the place of a span, and where that span is in the file as it was saved.

use std::ops::Range;
use std::sync::Arc;

use crate::finding::Document;
use crate::support::text::BYTE_ORDER_MARK;

/// Splices that are made together.
pub type Edit = Vec<Splice>;

#[derive(Clone)]
pub struct Splice {
    pub document: Arc<Document>,
    pub span: Range<usize>,
    pub text: String,
}

impl Splice {
    pub fn new(document: &Arc<Document>, span: Range<usize>, text: impl Into<String>) -> Self {
        Self {
            document: Arc::clone(document),
            span,
            text: text.into(),
        }
    }

    /// `saved` is the document with its byte-order mark and its own line ends.
    pub fn apply(&self, saved: &mut String) {
        let [start, end] = [self.span.start, self.span.end].map(|at| offset_in(saved, at));
        // Removing a line takes the line end before it, so the one after it must be the same.
        let indented = saved[..start].trim_end_matches([' ', '\t', '-']);
        let near = indented.strip_suffix(['\r', '\n']).map_or(start, str::len);
        let text = self.text.replace('\n', line_end_near(saved, near));
        saved.replace_range(start..end, &text);
    }
}

fn offset_in(saved: &str, in_document: usize) -> usize {
    let mut at = in_document + saved.len() - saved.trim_start_matches(BYTE_ORDER_MARK).len();
    for (line_end, _) in saved.match_indices("\r\n") {
        at += usize::from(line_end < at);
    }
    at
}

/// That of the line at `at`, or of the one before a last line that has none.
fn line_end_near(saved: &str, at: usize) -> &'static str {
    let own = saved[at..].find(['\r', '\n']).map(|end| at + end);
    match own.or(saved.rfind(['\r', '\n'])) {
        Some(end) if saved[end..].starts_with("\r\n") || saved[..=end].ends_with("\r\n") => "\r\n",
        Some(end) if saved[end..].starts_with('\r') => "\r",
        _ => "\n",
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::deploy::Text;

    #[test]
    fn a_new_line_ends_as_its_neighbour_does() {
        let text = Text::in_a_file("é\nb\nc");
        let spliced = |saved: &str, at: usize| {
            let mut saved = saved.to_owned();
            Splice::new(&text.pieces()[0].document, at..at, "\nx").apply(&mut saved);
            saved
        };
        assert_eq!(spliced("\u{feff}é\r\nb\nc", 2), "\u{feff}é\r\nx\r\nb\nc");
        assert_eq!(spliced("\u{feff}é\r\nb\nc", 4), "\u{feff}é\r\nb\nx\nc");
        assert_eq!(spliced("é\r\nb\r\nc", 6), "é\r\nb\r\nc\r\nx");
        assert_eq!(spliced("é\rb\rc", 4), "é\rb\rx\rc");
    }
}
