//! A search for any of a few words, in either case.

use std::ops::Range;

use memchr::memmem::Finder;

pub struct Words(Vec<Finder<'static>>);

impl Words {
    pub fn new<'a>(words: impl IntoIterator<Item = &'a str>) -> Self {
        let mut words = Vec::from_iter(words.into_iter().map(str::to_ascii_lowercase));
        words.sort_by_key(String::len);
        let mut finders: Vec<Finder> = Vec::new();
        for word in words.iter().filter(|word| !word.is_empty()) {
            if !finders.iter().any(|f| f.find(word.as_bytes()).is_some()) {
                finders.push(Finder::new(word).into_owned());
            }
        }
        Self(finders)
    }

    /// Where the first of them stands.
    pub fn find(&self, text: impl AsRef<[u8]>) -> Option<Range<usize>> {
        let text = text.as_ref().to_ascii_lowercase();
        let place = |word: &Finder| word.find(&text).map(|at| at..at + word.needle().len());
        self.0.iter().filter_map(place).min_by_key(|at| at.start)
    }
}
