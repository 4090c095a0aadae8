//! Adds a flag to a command, or removes one, however the command's words are written.

use super::extent::{self, end_of_block, end_of_word, gap_after, indentation, lead, pattern};
use super::item::{Item, Layout};
use super::quoting::{as_a_string, as_a_word};
use super::splice::Edit;
use crate::deploy::text::Text;
use crate::deploy::word::is_flag;

/// Words that follow one another in a file.
struct Run {
    item: Item,
    /// The quote around the first.
    quote: String,
    /// What stands between two of them.
    separator: String,
}

impl Run {
    /// A quote before a word may be its own, or that of a string which holds the whole command.
    fn readings(words: &[Text]) -> Vec<Self> {
        let piece = words[0].pieces().first();
        let Some(piece) = piece.filter(|piece| piece.in_text.start == 0) else {
            return Vec::new();
        };
        let (text, at) = (&piece.document.text, piece.span().start);
        let quote = extent::quote_before(text, at);
        let mut quotes = vec![quote, ""];
        quotes.dedup();
        // Any other word that follows `=` is the value of a variable, and not in the command.
        let is_a_value = pattern!(r"(?:=|:-|:)$").is_match(extent::before(text, at - quote.len()));
        let is_spaced = pattern!(r"^[\w.-]+ ").is_match(&text[at..]);
        quotes.retain(|quote| {
            (quote.is_empty() || !is_spaced) && (is_flag(&words[0]) || !is_a_value)
        });
        let mut readings = Vec::new();
        for quote in quotes {
            let start = at - quote.len();
            let mut layouts = vec![layout_at(text, start), Layout::Spaces];
            layouts.dedup();
            readings.extend(layouts.into_iter().map(|layout| {
                let document = piece.document.clone();
                let span = start..start;
                Self::measured(
                    Item {
                        document,
                        span,
                        layout,
                    },
                    quote,
                    words.len(),
                )
            }));
        }
        readings
    }

    fn measured(mut item: Item, quote: &str, words: usize) -> Self {
        let mut start = item.span.start;
        let first_end = end_of(&item, start);
        item.span.end = first_end;
        for _ in 1..words {
            start = gap_after(item.text(), item.span.end).end;
            item.span.end = end_of(&item, start);
        }
        let has_a_line_each =
            item.layout == Layout::Lines || (words > 1 && item.layout != Layout::Spaces);
        let line_break = item.line_break_like(start).filter(|_| has_a_line_each);
        Self {
            separator: line_break.or(item.within_a_line()).unwrap_or_default(),
            quote: quote.to_owned(),
            item,
        }
    }

    /// The ways to write `flag` and its values beside this run.
    fn spellings(&self, flag: &str, values: &[String], is_joined: bool) -> Vec<String> {
        let is_a_shell = self.item.layout == Layout::Spaces;
        let spell = |word: &str| match is_a_shell {
            true => as_a_word(word, &self.quote),
            false => as_a_string(word, &self.quote),
        };
        match values {
            [value] if is_joined && is_a_shell && self.quote.is_empty() => {
                Vec::from_iter(spell(value).iter().map(|value| format!("{flag}={value}")))
            }
            [value] if is_joined => spell(&format!("{flag}={value}")),
            _ => {
                let words = [flag].into_iter().chain(values.iter().map(String::as_str));
                let words = Vec::from_iter(words.map(spell));
                let ways = words.iter().map(Vec::len).max().unwrap_or_default();
                let spelled = |way: usize| {
                    let words = words.iter().map(|word| &*word[way.min(word.len() - 1)]);
                    Vec::from_iter(words).join(&self.separator)
                };
                (0..ways).map(spelled).collect()
            }
        }
    }
}

fn layout_at(text: &str, start: usize) -> Layout {
    let rest = &text[end_of_word(text, start, ", \t\n")..];
    if lead(text, start).is_some_and(|lead| lead.contains('-')) {
        Layout::Lines
    } else if matches!(extent::sign_before(text, start), Some(',' | '[')) {
        let is_tight = text[..start].ends_with(',') || pattern!(r"^,\S").is_match(rest);
        Layout::Commas(if is_tight { "" } else { " " })
    } else {
        Layout::Spaces
    }
}

fn end_of(item: &Item, start: usize) -> usize {
    let text = item.text();
    match item.layout {
        Layout::Spaces => end_of_word(text, start, " \t\n;&|<>"),
        Layout::Commas(_) => end_of_word(text, start, ",\n"),
        Layout::Lines => end_of_block(text, start, indentation(extent::before(text, start)).len()),
    }
}

/// Puts `flag` before the word at `at` of `command`, or failing that as near to it as it can.
pub fn add(command: &[Text], at: usize, flag: &str, values: &[String]) -> Vec<Edit> {
    let mut starts = Vec::from_iter((0..command.len()).filter(|at| is_flag(&command[*at])));
    starts.push(command.len());
    // Each place is a run of words, and whether the flag goes after it.
    let mut places = Vec::from_iter((0..starts[0]).rev().map(|start| (start..starts[0], true)));
    for run in starts.windows(2) {
        places.extend([(run[0]..run[1], true), (run[0]..run[1], false)]);
    }
    places.sort_by_key(|(run, is_after)| at.abs_diff(if *is_after { run.end } else { run.start }));
    let has_a_value = |run: &&[usize]| run[1] > run[0] + 1 || command[run[0]].contains('=');
    let mut edits = Vec::new();
    for (words, is_after) in places {
        let like = starts.windows(2).filter(has_a_value);
        let like = like.min_by_key(|run| run[0].abs_diff(words.start));
        let is_joined = like.is_some_and(|run| command[run[0]].contains('='));
        for run in Run::readings(&command[words]) {
            let place = if is_after {
                Item::append
            } else {
                Item::prepend
            };
            let spellings = run.spellings(flag, values, is_joined);
            edits.extend(spellings.iter().flat_map(|new| place(&run.item, new)));
        }
    }
    edits
}

/// `words` are a flag and its values.
pub fn remove(words: &[Text]) -> Vec<Edit> {
    let readings = Run::readings(words);
    readings.iter().flat_map(|run| run.item.remove()).collect()
}

/// Writes a flag anew in its place, for values that cannot be replaced one by one.
pub fn rewrite(words: &[Text], values: &[String]) -> Vec<Edit> {
    let (flag, joined) = words[0].split_once('=').unzip();
    let mut edits = Vec::new();
    for run in Run::readings(words) {
        let spellings = run.spellings(flag.unwrap_or(&words[0]), values, joined.is_some());
        edits.extend(spellings.iter().map(|new| run.item.replace(new)));
    }
    edits
}
