//! The operators of `${NAME...}` that cut a value, replace parts of it or change its case.

use std::ops::Range;

use super::expand::Expansion;
use super::pattern::Pattern;
use super::syntax::Parameter;
use crate::deploy::open;
use crate::deploy::text::Text;

impl Expansion<'_, '_> {
    pub fn edited(
        &mut self,
        parameter: &Parameter,
        values: Vec<Text>,
    ) -> Result<Vec<Text>, String> {
        let operator = parameter.operator;
        if operator == ":" {
            return self.sliced(parameter, values);
        }
        let word = self.pattern(&parameter.word)?;
        let replacement = self.text(&parameter.replacement)?;
        let pattern = Pattern::new(&open::if_absent(&word));
        let mut all = Vec::new();
        for value in values {
            // A pattern with a wildcard is tried from each character to the end.
            let tries = if operator.starts_with('/') && word.contains('*') {
                value.len()
            } else {
                1
            };
            self.shell
                .spend(value.len() * (tries * word.len() / 16 + replacement.len()))?;
            let edited = match (operator, &pattern) {
                _ if self.shell.by_defaults && open::if_absent(&value).is_empty() => {
                    Some(value.clone())
                }
                ("^^" | ",," | "^" | ",", _) if word.is_empty() => Some(recased(&value, operator)),
                ("@", _) if word == "Q" => Some(quoted(&value)),
                ("#" | "##" | "%" | "%%", Some(pattern)) => cut(&value, operator, pattern),
                ("/" | "//" | "/#" | "/%", Some(pattern)) if !open::is_open(&value) => {
                    Some(replaced(&value, operator, pattern, &replacement))
                }
                _ => None,
            };
            all.push(edited.unwrap_or_else(|| self.shell.made_from(&format!("{value}{word}"))));
        }
        Ok(all)
    }

    /// `${NAME:OFFSET:LENGTH}`, of characters or of an array's items.
    fn sliced(
        &mut self,
        parameter: &Parameter,
        mut values: Vec<Text>,
    ) -> Result<Vec<Text>, String> {
        let text = self.text(&parameter.word)?;
        let numbers = text.split(':').map(|sum| match sum.trim() {
            "" => Some(0),
            sum => self.sum(sum).parse::<isize>().ok(),
        });
        let numbers: Option<Vec<isize>> = numbers.collect();
        let whole = values.concat();
        let is_an_array = parameter
            .index
            .as_ref()
            .is_some_and(|index| self.text(index).is_ok_and(|key| key == "@"));
        let sliced = numbers.and_then(|mut numbers| {
            if parameter.name == "@" || is_an_array {
                let more = values.pop_if(|last| **last == open::optional("@"));
                numbers[0] -= isize::from(parameter.name == "@" && numbers[0] > 0);
                let items = values[span(values.len(), &numbers)].iter().cloned();
                return Some(items.chain(more).collect());
            }
            let value = values.first().cloned().unwrap_or_default();
            let starts = value.char_indices().map(|(at, _)| at);
            let starts = Vec::from_iter(starts.chain([value.len()]));
            let Range { start, end } = span(starts.len() - 1, &numbers);
            (!open::is_open(&value)).then(|| vec![value.slice(starts[start]..starts[end])])
        });
        Ok(match sliced {
            None if self.shell.by_defaults && open::if_absent(&whole).is_empty() => values,
            sliced => {
                sliced.unwrap_or_else(|| vec![self.shell.made_from(&format!("{whole}{text}"))])
            }
        })
    }
}

/// A negative number counts from the end.
fn span(length: usize, numbers: &[isize]) -> Range<usize> {
    let place = |from: usize, number: isize| {
        let from = if number < 0 { length } else { from };
        from.checked_add_signed(number)
            .unwrap_or(length)
            .min(length)
    };
    let start = place(0, numbers[0]);
    start
        ..numbers
            .get(1)
            .map_or(length, |count| place(start, *count).max(start))
}

/// Nothing if it depends on what is open in `value`.
fn cut(value: &Text, operator: &str, pattern: &Pattern) -> Option<Text> {
    let is_at_the_start = operator.starts_with('#');
    let lengths = if is_at_the_start {
        pattern.beginnings(value)
    } else {
        pattern.endings(value)
    };
    let is_greedy = operator.len() == 2;
    let length = *if is_greedy {
        lengths.last()
    } else {
        lengths.first()
    }
    .unwrap_or(&0);
    let (before, after) = value.split_at(if is_at_the_start {
        length
    } else {
        value.len() - length
    });
    let (kept, removed) = if is_at_the_start {
        (after, before)
    } else {
        (before, after)
    };
    let is_sure = match pattern.literal() {
        _ if !open::is_open(value) => true,
        Some(text) => {
            let at = if is_at_the_start {
                0..text.len()
            } else {
                value.len().saturating_sub(text.len())..value.len()
            };
            value.get(at).is_some_and(|end| !open::is_open(end))
        }
        None => length > 0 && !open::is_open(if is_greedy { kept } else { removed }),
    };
    is_sure.then(|| value.part(kept))
}

fn replaced(value: &Text, operator: &str, pattern: &Pattern, replacement: &Text) -> Text {
    let mut places = match operator {
        "/#" => Vec::from_iter(pattern.beginnings(value).pop().map(|length| 0..length)),
        "/%" => Vec::from_iter(
            pattern
                .endings(value)
                .pop()
                .map(|n| value.len() - n..value.len()),
        ),
        _ => pattern.found_in(value),
    };
    if operator != "//" {
        places.truncate(1);
    }
    let mut result = Text::default();
    let mut done = 0;
    for place in places {
        result.push_slice(value, done..place.start);
        result.push(replacement);
        done = place.end;
    }
    result.push_slice(value, done..value.len());
    result
}

/// What is open stays as it is.
pub fn recased(value: &Text, operator: &str) -> Text {
    let end = if operator.len() == 2 {
        value.len()
    } else {
        value.ceil_char_boundary(1.min(value.len()))
    };
    let mut changed = value.to_string();
    if operator.starts_with('^') {
        changed[..end].make_ascii_uppercase();
    } else {
        changed[..end].make_ascii_lowercase();
    }
    if open::is_open(value) || *value == *changed {
        value.clone()
    } else {
        changed.into()
    }
}

/// As one word for a shell.
pub fn quoted(value: &Text) -> Text {
    let pieces = Vec::from_iter(value.split('\'').map(|piece| value.part(piece)));
    let inside = Text::joined(&pieces, r"'\''");
    Text::joined([&Text::default(), &inside, &Text::default()], "'")
}
