//! One release of an engine, and the tables that say what each release has.

use std::fmt;
use std::sync::LazyLock;

use super::flags::Flags;
use super::generated::Capabilities;
use super::id::EngineId;
use super::version::{Span, Version};
use crate::finding::{Fix, ReleaseSpan, Side};
use crate::pair::EngineTable;

#[derive(Debug)]
pub struct Tables {
    pub id: EngineId,
    /// Oldest first.
    pub releases: LazyLock<Vec<Version>>,
    /// The release whose real answers the tests replay.
    pub confirmed: Option<Version>,
    pub capabilities: LazyLock<Capabilities>,
    /// The capabilities that `draftlock engines` shows, each with its title.
    pub listed: &'static [(&'static str, &'static str)],
    /// Which workers it has and which of them it prefers. The last row that holds counts.
    pub workers: &'static [(Span, &'static str)],
    /// Flags that take a part of the pair from elsewhere, each with that part.
    pub swapping_flags: &'static [(&'static str, &'static str)],
    pub configs: ConfigReading,
}

/// How an engine reads a model's config, where engines differ.
#[derive(Debug)]
pub struct ConfigReading {
    /// Where its transformers holds each key of a config to a type.
    pub strict: Span,
    /// The flag that gives a key another value, and the sides that it applies to.
    pub overrides: (&'static str, &'static [Side]),
    /// Whether a whole model must list its class, since none is taken from its family.
    pub needs_architectures: bool,
    /// The types of RoPE that it has beyond those of every engine.
    pub rope_types: &'static [&'static str],
    /// Whether it refuses a `type` that differs from the `rope_type` beside it.
    pub compares_rope_types: bool,
}

/// One release of an engine, started with these flags.
#[derive(Clone, Debug)]
pub struct Release {
    pub tables: &'static Tables,
    /// It may be newer than any that we know.
    pub version: Version,
    pub flags: Flags,
}

impl Tables {
    pub fn oldest(&self) -> Version {
        self.releases[0]
    }

    pub fn newest(&self) -> Version {
        self.releases[self.releases.len() - 1]
    }

    /// Whether it is built anew from each commit, so that the tables list only some of its builds.
    pub fn lists_builds(&self) -> bool {
        self.newest().major().is_none()
    }

    pub fn lists_candidates(&self) -> bool {
        self.releases.iter().any(|release| release.is_a_candidate())
    }

    /// Each name that any release has this capability for, with its spans, oldest first.
    pub fn rows(&self, capability: &str) -> impl Iterator<Item = (&'static str, &[Span])> {
        let names = self.capabilities.get(capability).into_iter().flatten();
        names.map(|(name, spans)| (*name, &spans[..]))
    }

    /// Whether any release has this capability for `name`.
    pub fn lists(&self, capability: &str, name: &str) -> bool {
        let names = self.capabilities.get(capability);
        names.is_some_and(|names| names.contains_key(name))
    }

    /// The runs of known releases of which something `holds`.
    pub fn spans_where(&self, holds: impl Fn(Version) -> bool) -> Vec<ReleaseSpan> {
        let runs = self.releases.split(|version| !holds(*version));
        runs.filter_map(ReleaseSpan::of).collect()
    }
}

impl Release {
    /// A candidate or a post-release that the tables do not list counts as its base release, unless
    /// they list other candidates.
    pub(super) fn new(
        tables: &'static Tables,
        version: Version,
        flags: Flags,
    ) -> Result<Self, String> {
        let is_listed = tables.releases.contains(&version) || tables.lists_candidates();
        let version = if is_listed { version } else { version.base() };
        let oldest = tables.oldest();
        if version < oldest {
            let newest = tables.newest();
            return Err(format!("it knows {} from {oldest} to {newest}", tables.id));
        }
        Ok(Self {
            tables,
            version,
            flags,
        })
    }

    /// Started with no flags.
    pub fn newest(tables: &'static Tables) -> Self {
        Self {
            tables,
            version: tables.newest(),
            flags: Flags::default(),
        }
    }

    /// Each release of its engine, oldest first, with its flags.
    pub fn every_known(self) -> impl Iterator<Item = Self> {
        self.tables.releases.iter().map(move |version| Self {
            version: *version,
            ..self.clone()
        })
    }

    /// Absent where the newest is only assumed.
    pub fn stated(engine: &EngineTable) -> Option<&str> {
        engine.version.as_deref().filter(|text| *text != "latest")
    }

    pub fn id(&self) -> EngineId {
        self.tables.id
    }

    pub fn is_listed(&self) -> bool {
        self.tables.releases.contains(&self.version)
    }

    /// The listed releases just before and just after one that is not listed.
    pub fn neighbours(&self) -> Option<[Self; 2]> {
        let releases = &self.tables.releases;
        let next = releases.binary_search(&self.version).err()?;
        let around = [releases.get(next.checked_sub(1)?)?, releases.get(next)?];
        Some(around.map(|version| Self {
            version: *version,
            ..self.clone()
        }))
    }

    pub fn is_newer_than_the_tables(&self) -> bool {
        self.version > self.tables.newest()
    }

    pub fn checks_config_types(&self) -> bool {
        self.has(self.tables.configs.strict)
    }

    pub fn has(&self, span: Span) -> bool {
        span.holds(self.version)
    }

    /// Of spans in order, the one that holds, or else the next, or else the last.
    pub fn nearest(&self, spans: impl Iterator<Item = Span>) -> Option<Span> {
        let has_ended = |span: Span| span.until.is_some_and(|until| until <= self.version);
        spans.reduce(|best, next| if has_ended(best) { next } else { best })
    }

    /// The nearest releases in which `name` has this capability, if any do.
    pub fn span(&self, capability: &str, name: &str) -> Option<Span> {
        let spans = self.tables.capabilities.get(capability)?.get(name)?;
        self.nearest(spans.iter().copied())
    }

    pub fn can(&self, capability: &str, name: &str) -> bool {
        self.span(capability, name)
            .is_some_and(|span| self.has(span))
    }

    /// The nearest releases in which a draft's class reads this key of its config, if any do.
    pub fn reads(&self, class: &str, key: &str) -> Option<Span> {
        self.span("reads", &format!("{class}.{key}"))
    }

    /// The names that have this capability in this release.
    pub fn names(&self, capability: &str) -> Vec<&'static str> {
        let rows = self.tables.rows(capability);
        let present = rows.filter(|(_, spans)| spans.iter().any(|span| self.has(*span)));
        present.map(|(name, _)| name).collect()
    }

    /// The move to the first release of `span`, if that is a later one.
    pub fn upgrade_to(&self, span: Span) -> Option<Fix> {
        let release = span.from.to_string();
        (self.version < span.from).then_some(Fix::SetRelease { release })
    }

    pub fn workers(&self) -> &'static str {
        let mut rows = self.tables.workers.iter();
        let current = rows.rfind(|(span, _)| self.has(*span));
        current.map_or("V1 alone", |(_, workers)| workers)
    }

    /// The release whose rules apply.
    pub(super) fn applied(&self) -> String {
        self.version.min(self.tables.newest()).to_string()
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.id(), self.version)
    }
}
