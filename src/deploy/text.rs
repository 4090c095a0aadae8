//! Text that remembers where each piece of it was written, through every quote and variable.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use crate::finding::{Document, Label};

/// It compares as its characters do, wherever they were written.
#[derive(Clone, Default)]
pub struct Text {
    string: String,
    /// In order. What lies between them was worked out, and is in no file.
    pieces: Vec<Piece>,
}

/// Bytes of a text that stand, as they are, in a file.
#[derive(Clone)]
pub struct Piece {
    pub in_text: Range<usize>,
    pub document: Arc<Document>,
    start_in_document: usize,
}

impl Piece {
    pub fn span(&self) -> Range<usize> {
        self.start_in_document..self.start_in_document + self.in_text.len()
    }
}

impl Text {
    pub fn of(document: &Arc<Document>) -> Self {
        let whole = Piece {
            in_text: 0..document.text.len(),
            document: Arc::clone(document),
            start_in_document: 0,
        };
        Self {
            string: document.text.clone(),
            pieces: vec![whole],
        }
    }

    pub fn as_str(&self) -> &str {
        &self.string
    }

    pub fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        let mut slice = Self::default();
        slice.push_slice(self, range);
        slice
    }

    /// What a method of `str` has cut from this text, with its places. Any other string has none.
    pub fn part(&self, part: &str) -> Self {
        let start = part.as_ptr().addr().checked_sub(self.as_ptr().addr());
        match start.filter(|start| start + part.len() <= self.len()) {
            Some(start) => self.slice(start..start + part.len()),
            None => part.into(),
        }
    }

    pub fn words(&self) -> impl Iterator<Item = Self> {
        self.split_whitespace().map(|word| self.part(word))
    }

    pub fn push(&mut self, other: &Self) {
        self.push_slice(other, 0..other.len());
    }

    /// Adds what is written nowhere.
    pub fn push_str(&mut self, text: &str) {
        self.string.push_str(text);
    }

    pub fn push_slice(&mut self, other: &Self, range: Range<usize>) {
        let is_before = |piece: &Piece| piece.in_text.end <= range.start;
        let later = &other.pieces[other.pieces.partition_point(is_before)..];
        for piece in later.iter().take_while(|p| p.in_text.start < range.end) {
            let shared = piece.in_text.start.max(range.start)..piece.in_text.end.min(range.end);
            let start = self.len() + shared.start - range.start;
            let start_in_document = piece.start_in_document + shared.start - piece.in_text.start;
            match self.pieces.last_mut() {
                _ if shared.is_empty() => {}
                Some(last)
                    if last.in_text.end == start
                        && last.span().end == start_in_document
                        && Arc::ptr_eq(&last.document, &piece.document) =>
                {
                    last.in_text.end += shared.len();
                }
                _ => self.pieces.push(Piece {
                    in_text: start..start + shared.len(),
                    document: Arc::clone(&piece.document),
                    start_in_document,
                }),
            }
        }
        self.string.push_str(&other[range]);
    }

    pub fn joined<'a>(texts: impl IntoIterator<Item = &'a Self>, separator: &str) -> Self {
        let mut all = Self::default();
        for (place, text) in texts.into_iter().enumerate() {
            all.push_str(if place > 0 { separator } else { "" });
            all.push(text);
        }
        all
    }

    /// `value` is what a parser made of this text, by unfolding its lines and perhaps its backslashes.
    pub fn decoded(&self, value: &str, has_escapes: bool) -> Self {
        if self.string == value {
            return self.clone();
        }
        let mut decoded = Self::default();
        let mut rest = self.as_str();
        for wanted in value.chars() {
            let (found, after) = spelling(rest, wanted, has_escapes);
            rest = after;
            let end = self.len() - rest.len();
            if found {
                decoded.push_slice(self, end - wanted.len_utf8()..end);
            } else {
                decoded.string.push(wanted);
            }
        }
        decoded
    }

    /// Points at its longest piece, which is the one that says most.
    pub fn label(&self, text: impl Into<String>) -> Option<Label> {
        let longest = self.pieces.iter().rev().max_by_key(|p| p.in_text.len())?;
        Some(Label::new(&longest.document, longest.span(), text))
    }
}

/// Reads on past the next spelling of `wanted`, and says whether that ends with the character itself.
fn spelling(mut rest: &str, wanted: char, has_escapes: bool) -> (bool, &str) {
    loop {
        let mut characters = rest.chars();
        match characters.next() {
            Some('\\') if has_escapes => {
                let digits = match characters.next() {
                    Some('\n') => {
                        rest = characters.as_str().trim_start();
                        continue;
                    }
                    Some('x') => 2,
                    Some('u') => 4,
                    Some('U') => 8,
                    other => return (other == Some(wanted), characters.as_str()),
                };
                return (false, characters.as_str().get(digits..).unwrap_or_default());
            }
            Some(found) if found == wanted => return (true, characters.as_str()),
            Some(found) if found.is_whitespace() && wanted.is_whitespace() => {
                return (false, characters.as_str());
            }
            Some(_) if !wanted.is_whitespace() => rest = characters.as_str(),
            _ => return (false, rest),
        }
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.string
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        self
    }
}

impl From<String> for Text {
    fn from(string: String) -> Self {
        let pieces = Vec::new();
        Self { string, pieces }
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.string == other.string
    }
}

impl Eq for Text {}

impl PartialEq<str> for Text {
    fn eq(&self, other: &str) -> bool {
        self.string == other
    }
}

impl PartialEq<&str> for Text {
    fn eq(&self, other: &&str) -> bool {
        self.string == *other
    }
}

impl Ord for Text {
    fn cmp(&self, other: &Self) -> Ordering {
        self.string.cmp(&other.string)
    }
}

impl PartialOrd for Text {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.string, f)
    }
}

#[cfg(test)]
impl Text {
    pub fn in_a_file(text: &str) -> Self {
        Self::of(&Arc::new(Document {
            side: crate::finding::Side::Deployment,
            file: "file".to_owned(),
            title: "file".to_owned(),
            text: text.to_owned(),
            verbatim: true,
            line_ends: Default::default(),
        }))
    }

    /// Where each piece starts in its file, and what stands there.
    pub fn sources(&self) -> Vec<(usize, &str)> {
        let pieces = self.pieces.iter();
        Vec::from_iter(pieces.map(|piece| (piece.span().start, &piece.document.text[piece.span()])))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_keep_their_places_when_they_are_cut_and_joined() {
        let file = Text::in_a_file("A=één B=two");
        let values = Vec::from_iter(file.words().map(|word| word.part(&word[2..])));
        let joined = Text::joined(values.iter().rev(), "/");
        assert_eq!(joined, "two/één");
        assert_eq!(joined.sources(), [(10, "two"), (2, "één")]);
        assert_eq!(joined.slice(2..6).sources(), [(12, "o"), (2, "é")]);
        assert_eq!(file.part(&String::from("two")).sources(), []);
    }

    #[test]
    fn a_decoded_value_is_found_between_its_escapes_and_folds() {
        let file = Text::in_a_file("a\\nn \\\"b\\u0062b\n   c");
        let decoded = file.decoded("a\nn \"bbb c", true);
        let expected = [(0, "a"), (3, "n "), (6, "\"b"), (14, "b"), (19, "c")];
        assert_eq!(decoded.sources(), expected);
    }
}
