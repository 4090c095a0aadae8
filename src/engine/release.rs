//! Versions, and the stretches of them over which an engine behaves one way.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32, pub u32);

/// The releases from one up to, but not including, another.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub from: Version,
    pub until: Option<Version>,
}

/// Which names an engine knows in which releases, as rows of capability, name, from and until.
#[derive(Clone, Copy)]
pub struct Capabilities(pub &'static str);

impl Version {
    /// Reads `0.5.13` from `v0.5.13.post1`, `0.5.13rc2` or an image's `v0.5.13-cu129`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().trim_start_matches(['v', 'V']);
        let digits = text
            .split(|c: char| !c.is_ascii_digit() && c != '.')
            .next()?;
        let mut parts = digits.split('.').map(|part| part.parse().ok());
        Some(Self(
            parts.next()??,
            parts.next()??,
            parts.next().flatten().unwrap_or(0),
        ))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}

impl Span {
    pub const fn from(from: Version) -> Self {
        Self { from, until: None }
    }

    pub const fn before(until: Version) -> Self {
        Self::between(Version(0, 0, 0), until)
    }

    pub const fn between(from: Version, until: Version) -> Self {
        Self {
            from,
            until: Some(until),
        }
    }

    /// From the last two columns of a table.
    pub fn parse(columns: &str) -> Option<Self> {
        let (from, until) = columns.split_once('\t')?;
        Some(Self {
            from: Version::parse(from)?,
            until: Version::parse(until),
        })
    }

    pub fn holds(self, version: Version) -> bool {
        self.from <= version && self.until.is_none_or(|until| version < until)
    }
}

impl Capabilities {
    pub fn span(self, capability: &str, name: &str) -> Option<Span> {
        self.0.lines().find_map(|line| {
            let row = line.strip_prefix(capability)?.strip_prefix('\t')?;
            Span::parse(row.strip_prefix(name)?.strip_prefix('\t')?)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::EngineId;

    #[test]
    fn a_version_is_read_from_the_ways_that_it_is_written() {
        for text in [
            "0.5.13",
            "v0.5.13.post1",
            "0.5.13rc2",
            "v0.5.13-cu129",
            "0.5.13+cpu",
        ] {
            assert_eq!(Version::parse(text), Some(Version(0, 5, 13)), "{text}");
        }
        assert_eq!(Version::parse("0.35"), Some(Version(0, 35, 0)));
        assert_eq!(Version::parse("latest"), None);
    }

    #[test]
    fn every_row_of_the_tables_starts_at_a_release_that_we_know() {
        for product in [EngineId::Sglang, EngineId::Vllm] {
            let (table, (oldest, newest)) = (product.capabilities(), product.known_releases());
            for line in table.0.lines().skip(1) {
                let columns: Vec<&str> = line.split('\t').collect();
                let span = table.span(columns[0], columns[1]).expect(line);
                assert!((oldest..=newest).contains(&span.from), "{line}");
            }
        }
    }
}
