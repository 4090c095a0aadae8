//! What is known of an engine's releases, as `draftlock engines` lists it.

use schemars::JsonSchema;
use serde::Serialize;

use super::id::EngineId;
use super::interface::Engine;
use super::release::{Release, Tables};
use super::rules::Rules;
use super::version::{Span, Version};
use crate::finding::ReleaseSpan;
use crate::pair::Method;

/// What draftlock knows of one engine.
#[derive(Serialize, JsonSchema)]
pub struct Listing {
    pub engine: EngineId,
    /// The releases that it has rules for, oldest first. With none, its servers are only found.
    pub releases: Vec<String>,
    /// The release whose real answers the rules are tested against.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirmed: Option<String>,
    /// Where a release was asked for, the one that the lists below are of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<String>,
    /// The engine's methods that draftlock audits, in the engine's spelling.
    pub methods: Vec<Named>,
    /// Only where the engine was named.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub capabilities: Vec<Capability>,
    /// Only where the engine was named.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub defects: Vec<KnownDefect>,
}

/// A method, a class or a key, and the releases that have it.
#[derive(Serialize, JsonSchema)]
pub struct Named {
    pub name: &'static str,
    pub releases: Vec<ReleaseSpan>,
}

/// One list of what the engine has.
#[derive(Serialize, JsonSchema)]
pub struct Capability {
    /// A stable name, such as `mtp`.
    pub capability: &'static str,
    pub title: &'static str,
    pub names: Vec<Named>,
}

/// Something that the engine is known to do wrong with some pairs.
#[derive(Serialize, JsonSchema)]
pub struct KnownDefect {
    pub code: &'static str,
    pub what: &'static str,
    /// The file of the engine's own package that shows it.
    pub source: &'static str,
    pub releases: Vec<ReleaseSpan>,
}

impl Listing {
    pub fn in_brief(engine: &dyn Engine) -> Self {
        let tables = engine.rules().map(Rules::tables);
        let releases = tables.iter().flat_map(|tables| tables.releases.iter());
        Self {
            engine: engine.id(),
            releases: releases.map(Version::to_string).collect(),
            confirmed: tables.and_then(|tables| Some(tables.confirmed?.to_string())),
            release: None,
            methods: tables.map_or_else(Vec::new, |tables| Scope::all(tables).methods()),
            capabilities: Vec::new(),
            defects: Vec::new(),
        }
    }

    /// Of every release, or of only one.
    pub fn in_full(engine: &dyn Engine, only: Option<&Release>) -> Self {
        let brief = Self::in_brief(engine);
        let Some(rules) = engine.rules() else {
            return brief;
        };
        let tables = rules.tables();
        let scope = Scope { tables, only };
        let capabilities = tables.listed.iter().map(|(capability, title)| Capability {
            capability,
            title,
            names: scope.names(capability),
        });
        let defects = rules.defects().iter().copied().flatten();
        let defects = defects.filter_map(|defect| {
            Some(KnownDefect {
                code: defect.code.id(),
                what: defect.what,
                source: defect.source,
                releases: scope.releases(&[defect.releases])?,
            })
        });
        Self {
            release: only.map(Release::applied),
            methods: scope.methods(),
            capabilities: capabilities.filter(|own| !own.names.is_empty()).collect(),
            defects: defects.collect(),
            ..brief
        }
    }
}

struct Scope<'a> {
    tables: &'static Tables,
    only: Option<&'a Release>,
}

impl Scope<'_> {
    fn all(tables: &'static Tables) -> Self {
        Self { tables, only: None }
    }

    /// Nothing of what the one release lacks.
    fn releases(&self, spans: &[Span]) -> Option<Vec<ReleaseSpan>> {
        let holds = |version| spans.iter().any(|span| span.holds(version));
        let is_listed = self.only.is_none_or(|release| holds(release.version));
        is_listed.then(|| self.tables.spans_where(holds))
    }

    fn names(&self, capability: &str) -> Vec<Named> {
        let named = |(name, spans): (&'static str, &[Span])| {
            let releases = self.releases(spans)?;
            Some(Named { name, releases })
        };
        self.tables.rows(capability).filter_map(named).collect()
    }

    fn methods(&self) -> Vec<Named> {
        let mut methods = self.names("method");
        let launcher = self.tables.id.engine().launcher();
        let spelled = launcher.map(|own| Method::ALL.map(own.pair_flags.method_name));
        let is_spelled = |name: &str| spelled.iter().flatten().any(|own| own == name);
        methods.retain(|method| method.name.parse::<Method>().is_ok() || is_spelled(method.name));
        methods
    }
}
