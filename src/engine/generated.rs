//! Reads the tables that `tables/extract.py` writes from an engine's wheels.

use std::collections::BTreeMap;

use super::version::{Span, Version};

/// For each capability, the names that have it. A name that comes and goes has several spans.
pub type Capabilities = BTreeMap<&'static str, BTreeMap<&'static str, Vec<Span>>>;

/// Sorted by the flag, which has a row for each of its spans.
pub type KnownFlags = Vec<(&'static str, Span)>;

pub fn releases(table: &str) -> Vec<Version> {
    table.lines().filter_map(Version::parse).collect()
}

pub fn flags(table: &'static str) -> KnownFlags {
    table.lines().filter_map(named_span).collect()
}

pub fn capabilities(table: &'static str) -> Capabilities {
    let mut capabilities = Capabilities::new();
    for (capability, row) in table.lines().filter_map(|line| line.split_once('\t')) {
        if let Some((name, span)) = named_span(row) {
            let names = capabilities.entry(capability).or_default();
            names.entry(name).or_default().push(span);
        }
    }
    capabilities
}

fn named_span(row: &str) -> Option<(&str, Span)> {
    let (name, columns) = row.split_once('\t')?;
    Some((name, Span::parse(columns)?))
}
