//! Writes over the secrets that were found in a text.

use std::ops::Range;

/// Stands for a secret, and does not give away its length.
pub const REDACTED: &str = "REDACTED";

pub fn starred(text: &str, secrets: Vec<Range<usize>>) -> String {
    replace(text, secrets, |secret| {
        let lines = secret.split('\n').map(|line| "*".repeat(line.len()));
        lines.collect::<Vec<_>>().join("\n")
    })
}

pub fn redacted(text: &str, secrets: Vec<Range<usize>>) -> String {
    replace(text, secrets, |_| REDACTED.to_owned())
}

fn replace(text: &str, mut spans: Vec<Range<usize>>, with: impl Fn(&str) -> String) -> String {
    spans.retain(|span| !span.is_empty());
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, first| {
        let overlaps = next.start <= first.end;
        if overlaps {
            first.end = first.end.max(next.end);
        }
        overlaps
    });
    let mut whole = String::new();
    let mut from = 0;
    for span in spans {
        whole += &text[from..span.start];
        from = span.end;
        whole += &with(&text[span]);
    }
    whole + &text[from..]
}
