//! Versions, and the stretches of them over which an engine behaves one way.

use std::fmt;

/// Ordered as pip orders them: `1.2.0rc5`, `1.2.0rc10`, `1.2.0`, `1.2.0.post1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    number: Number,
    /// A fourth number, as in `0.10.1.1`.
    micro: Option<u32>,
    stage: Stage,
    post: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Number {
    /// Such as `b6789`.
    Build(u32),
    Dotted(u32, u32, u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Candidate(u32),
    Final,
}

/// The releases from one up to, but not including, another.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub from: Version,
    pub until: Option<Version>,
}

impl Version {
    pub const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self::of(Number::Dotted(major, minor, patch))
    }

    pub const fn build(number: u32) -> Self {
        Self::of(Number::Build(number))
    }

    pub const fn post(self, post: u32) -> Self {
        Self {
            post: Some(post),
            ..self
        }
    }

    const fn of(number: Number) -> Self {
        Self {
            number,
            micro: None,
            stage: Stage::Final,
            post: None,
        }
    }

    /// What follows the version is passed over, as in an image's `v0.5.13-cu129`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut rest = text.trim().trim_start_matches(['v', 'V']);
        let is_whole = |after: &str| !after.starts_with(char::is_alphanumeric);
        if let Some(build) = take_number(&mut rest, "b") {
            return is_whole(rest).then_some(Self::build(build));
        }
        let major = take_number(&mut rest, "")?;
        let minor = take_number(&mut rest, ".")?;
        let patch = take_number(&mut rest, ".").unwrap_or(0);
        Some(Self {
            number: Number::Dotted(major, minor, patch),
            micro: take_number(&mut rest, "."),
            stage: take_number(&mut rest, "rc").map_or(Stage::Final, Stage::Candidate),
            post: take_number(&mut rest, ".post"),
        })
    }

    /// The release that a candidate leads to, or that a post-release follows.
    pub fn base(self) -> Self {
        Self::of(self.number)
    }

    pub fn is_a_candidate(self) -> bool {
        self.stage != Stage::Final
    }

    /// Three numbers alone: `0.5.13` of `v0.5.13.post1` or `0.5.13rc2`.
    pub fn parse_base(text: &str) -> Option<Self> {
        Self::parse_dotted(text).map(Self::base)
    }

    /// Nothing of `b200`, which in most tags is a GPU and no build.
    pub fn parse_dotted(text: &str) -> Option<Self> {
        Self::parse(text).filter(|version| version.major().is_some())
    }

    /// A build has none.
    pub fn major(self) -> Option<u32> {
        match self.number {
            Number::Build(_) => None,
            Number::Dotted(major, ..) => Some(major),
        }
    }
}

/// Removes `prefix` and the number after it from the start of `text`, if both are there.
fn take_number(text: &mut &str, prefix: &str) -> Option<u32> {
    let digits = text.strip_prefix(prefix)?;
    let rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = digits.strip_suffix(rest)?.parse().ok()?;
    *text = rest;
    Some(number)
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.number {
            Number::Dotted(major, minor, patch) => write!(f, "{major}.{minor}.{patch}")?,
            Number::Build(build) => write!(f, "b{build}")?,
        }
        if let Some(micro) = self.micro {
            write!(f, ".{micro}")?;
        }
        if let Stage::Candidate(candidate) = self.stage {
            write!(f, "rc{candidate}")?;
        }
        self.post.map_or(Ok(()), |post| write!(f, ".post{post}"))
    }
}

impl Span {
    pub const ALWAYS: Self = Self::from(Version::build(0));

    pub const fn from(from: Version) -> Self {
        Self { from, until: None }
    }

    pub const fn before(until: Version) -> Self {
        Self::between(Self::ALWAYS.from, until)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_read_from_the_ways_that_it_is_written() {
        for text in [
            "0.5.13",
            "v0.5.13.post1",
            "0.5.13rc2",
            "v0.5.13-cu129",
            "0.5.13+cpu",
        ] {
            let base = Version::parse_base(text);
            assert_eq!(base, Some(Version::new(0, 5, 13)), "{text}");
        }
        assert_eq!(Version::parse("0.35"), Some(Version::new(0, 35, 0)));
        assert_eq!(Version::parse("b6789-3c585b3"), Version::parse("b6789"));
        assert_eq!(Version::parse_base("b200-cu129"), None);
        for text in ["latest", "1", "b", "b12fa9c", "0.99999999999"] {
            assert_eq!(Version::parse(text), None, "{text}");
        }
    }

    #[test]
    fn candidates_post_releases_and_builds_are_ordered_and_written_back() {
        let dotted = [
            "1.1.0.post2",
            "1.2.0rc5",
            "1.2.0rc5.post1",
            "1.2.0rc10",
            "1.2.0",
            "1.2.0.post1",
            "1.2.0.1",
            "1.2.1rc0",
        ];
        for texts in [&dotted[..], &["b999", "b6789", "b10000"]] {
            let versions = Vec::from_iter(texts.iter().flat_map(|text| Version::parse(text)));
            assert!(versions.is_sorted_by(|a, b| a < b), "{versions:?}");
            assert_eq!(
                Vec::from_iter(versions.iter().map(Version::to_string)),
                texts
            );
        }
    }
}
