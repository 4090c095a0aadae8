//! What is known of the engines, and a pair's verdict on each of their releases, for a terminal.

use super::style::titled;
use super::summary::Summary;
use crate::engine::Version;
use crate::engine::listing::{Listing, Named};
use crate::finding::Verdict;
use crate::rules::BEFORE_ITS_RELEASES;
use crate::support::text::{count, join, printable};
use crate::workflow::every_release::JudgedSpan;

const WIDTH: usize = 100;

pub fn listing(listing: &Listing) -> String {
    let engine = listing.engine;
    let releases = &listing.releases;
    let (Some(oldest), Some(newest)) = (releases.first(), releases.last()) else {
        let body = "  `scan` finds its servers, and there are no rules for its releases\n";
        return titled(&engine.to_string(), body);
    };
    let mut summary = Summary::default();
    let known = count(releases.len(), "release");
    summary.row("known", format!("{known}, from {oldest} to {newest}"));
    if let Some(release) = &listing.confirmed {
        let how = "the rules are tested against what this release really did";
        summary.row("confirmed", format!("{release}: {how}"));
    }
    let mut body = summary.text() + "  methods that are audited:\n" + &by_span(&listing.methods);
    for capability in &listing.capabilities {
        body += &format!("\n  {}:\n{}", capability.title, by_span(&capability.names));
    }
    if !listing.defects.is_empty() {
        body += "\n  known defects:\n";
    }
    for defect in &listing.defects {
        let text = format!("{} [{}, {}]", defect.what, defect.code, defect.source);
        body += &beside(&join(&defect.releases), &text);
    }
    match &listing.release {
        Some(release) => titled(&format!("{engine} {release}"), &body),
        None => titled(&engine.to_string(), &body),
    }
}

/// A line for the names that the same releases have, with the oldest first.
fn by_span(names: &[Named]) -> String {
    let mut names = Vec::from_iter(names);
    names.sort_by_cached_key(|named| {
        let ends = named
            .releases
            .iter()
            .flat_map(|own| [&own.first, &own.last]);
        Vec::from_iter(ends.map(|end| Version::parse(end)))
    });
    let line = |alike: &[&Named]| {
        let names = join(alike.iter().map(|named| named.name));
        beside(&join(&alike[0].releases), &names)
    };
    let groups = names.chunk_by(|one, next| one.releases == next.releases);
    groups.map(line).collect()
}

fn beside(releases: &str, text: &str) -> String {
    let (first, rest) = (format!("    {releases:<22} "), " ".repeat(27));
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(&first)
        .subsequent_indent(&rest)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .break_words(false);
    textwrap::fill(text, options) + "\n"
}

/// Each with its root cause.
pub fn spans(spans: &[JudgedSpan]) -> String {
    let line = |span: &JudgedSpan| {
        let mut text = span.verdict.to_string();
        if let Some((first, rest)) = span.reasons.split_first() {
            let cause = first.message.split(BEFORE_ITS_RELEASES).next();
            text += &format!(": {} [{}]", cause.unwrap_or_default(), first.code);
            if !rest.is_empty() {
                text += &format!(", and {} more", rest.len());
            }
        }
        beside(&span.releases.to_string(), &printable(&text))
    };
    spans.iter().map(line).collect()
}

/// Goes on from the pair's name.
pub fn where_it_passes(spans: &[JudgedSpan]) -> String {
    let passing = spans.iter().filter(|span| span.verdict == Verdict::Pass);
    let passing = Vec::from_iter(passing.map(|span| &span.releases));
    match passing.len() {
        0 => "passes on no known release".to_owned(),
        all if all == spans.len() => "passes on every known release".to_owned(),
        _ => format!("passes only on {}", join(passing)),
    }
}
