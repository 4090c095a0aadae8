//! Replaces a value where it is written, which may be in several places.

use std::ops::Range;

use super::extent::{before, pattern, quote_before};
use super::quoting::{as_a_string, as_a_word, in_quotes, is_no_string, is_plain};
use super::splice::{Edit, Splice};
use crate::deploy::text::Text;

pub fn replace(old: &Text, new: &str) -> Vec<Edit> {
    let ends = old
        .pieces()
        .iter()
        .flat_map(|p| [p.in_text.start, p.in_text.end]);
    let mut cuts = Vec::from_iter([0].into_iter().chain(ends).chain([old.len()]));
    cuts.dedup();
    let parts = Vec::from_iter(cuts.windows(2).map(|cut| old.slice(cut[0]..cut[1])));
    let mut edits = Vec::new();
    if is_plain(new) {
        edits.extend(in_its_parts(&parts, new));
    }
    edits.extend(as_a_whole(old, new).into_iter().map(|splice| vec![splice]));
    edits
}

/// Leaves the parts that stay, such as the `v` and the suffix around a variable in an image's tag.
fn in_its_parts(mut parts: &[Text], mut new: &str) -> Option<Edit> {
    while let [rest @ .., last] = parts
        && let Some(start) = new.strip_suffix(last.as_str())
        && !rest.is_empty()
        && !start.is_empty()
    {
        (parts, new) = (rest, start);
    }
    while let [first, rest @ ..] = parts
        && let Some(end) = new.strip_prefix(first.as_str())
        && !rest.is_empty()
        && !end.is_empty()
    {
        (parts, new) = (rest, end);
    }
    match parts {
        [only] if only == new => Some(Vec::new()),
        [only] => as_a_whole(only, new)
            .into_iter()
            .next()
            .map(|one| vec![one]),
        // A part in the middle that stays, as in `$OWNER/$NAME`, divides the rest.
        _ => {
            let mut inner = 1..parts.len().saturating_sub(1);
            let (at, (left, right)) =
                inner.find_map(|at| Some((at, new.split_once(parts[at].as_str())?)))?;
            let left = in_its_parts(&parts[..at], left)?;
            Some([left, in_its_parts(&parts[at + 1..], right)?].concat())
        }
    }
}

fn as_a_whole(old: &Text, new: &str) -> Vec<Splice> {
    let Some(mut span) = span_of(old).filter(|_| !new.is_empty()) else {
        return Vec::new();
    };
    let document = &old.pieces()[0].document;
    let text = &document.text;
    let spellings = if is_a_bare_scalar(text, &span) && is_no_string(new) && !is_no_string(old) {
        [as_a_string(new, ""), in_quotes(new)].concat()
    } else if is_plain(new) || old.contains([' ', '"']) {
        in_quotes(new)
    } else {
        let quote = quote_before(text, span.start);
        if text[span.end..].starts_with(quote) {
            span = span.start - quote.len()..span.end + quote.len();
        }
        as_a_word(new, quote)
    };
    let splice = |spelling| Splice::new(document, span.clone(), spelling);
    spellings.into_iter().map(splice).collect()
}

/// Where all of it stands, if only escapes and line breaks come between its pieces.
fn span_of(value: &Text) -> Option<Range<usize>> {
    let (first, last) = (value.pieces().first()?, value.pieces().last()?);
    let is_together = value.pieces().windows(2).all(|two| {
        let between = first
            .document
            .text
            .get(two[0].span().end..two[1].span().start);
        two[1].document.title == first.document.title
            && between.is_some_and(|gap| gap.chars().all(|c| c == '\\' || c.is_whitespace()))
    });
    let is_all = first.in_text.start == 0 && last.in_text.end == value.len();
    (is_together && is_all).then(|| first.span().start..last.span().end)
}

/// Whether it looks like a whole value of YAML, with no quotes.
fn is_a_bare_scalar(text: &str, span: &Range<usize>) -> bool {
    pattern!(r"(?:^ *- +|: +|[\[,] *)$").is_match(before(text, span.start))
        && pattern!(r"^(?: +#| *(?:$|[\n,\]}]))").is_match(&text[span.end..])
}
