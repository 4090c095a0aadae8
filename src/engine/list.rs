//! The one list of engines, and every way to look one up.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::chat::PromptBuilder;
use super::effective::Effective;
use super::flags::Flags;
use super::id::EngineId;
use super::interface::Engine;
use super::models::Models;
use super::release::Release;
use super::rules::Rules;
use super::version::Version;
use super::{llama_cpp, sglang, trtllm, vllm};
use crate::checkpoint::{Checkpoint, MtpStyle, MtpWiring};
use crate::pair::{EngineTable, Method, Pair};
use crate::support::text::join;

pub static ENGINES: [&dyn Engine; 4] = [
    &sglang::Sglang,
    &vllm::Vllm,
    &llama_cpp::LlamaCpp,
    &trtllm::TensorRtLlm,
];

/// For a pair that names no engine, or one whose prompts we cannot build.
pub static COMMON_PROMPT_BUILDER: &dyn PromptBuilder = &vllm::chat::Builder::COMMON;

/// In any case.
pub fn named(name: &str) -> Option<&'static dyn Engine> {
    let is_meant = |engine: &&dyn Engine| engine.id().0.eq_ignore_ascii_case(name.trim());
    ENGINES.into_iter().find(is_meant)
}

/// The rules of each engine that has any.
pub fn audited() -> impl Iterator<Item = &'static dyn Rules> {
    ENGINES.into_iter().filter_map(Engine::rules)
}

/// The newest release of each engine that loads safetensors, and whose rules can speak for all its releases.
pub fn newest_releases() -> impl Iterator<Item = Release> {
    let complete = audited().filter(|own| own.knows_every_release() && !own.loads_only_gguf());
    complete.map(|rules| Release::newest(rules.tables()))
}

/// How the newest known release of each engine wires an MTP layer of this style.
pub fn mtp_wirings(style: MtpStyle, family: &str) -> Vec<(EngineId, MtpWiring)> {
    let wiring = |release: Release| {
        (
            release.id(),
            release.rules().mtp_wiring(&release, style, family),
        )
    };
    newest_releases().map(wiring).collect()
}

/// Those of the engine that the pair names, whatever its release.
pub fn rules_for(pair: &Pair) -> Option<&'static dyn Rules> {
    named(&pair.intent.engine.as_ref()?.name)?.rules()
}

/// Whether the two are one method to the pair's engine.
pub fn is_alias(pair: &Pair, one: Method, other: Method) -> bool {
    rules_for(pair).is_some_and(|rules| rules.is_alias(one, other))
}

impl EngineId {
    pub fn engine(self) -> &'static dyn Engine {
        named(self.0).expect("every engine is in the list")
    }

    /// The release that a version counts as: its base, unless the engine is deployed as candidates.
    pub fn release_of(self, version: Version) -> Version {
        let rules = self.engine().rules();
        if rules.is_some_and(|rules| rules.tables().lists_candidates()) {
            version
        } else {
            version.base()
        }
    }
}

impl Release {
    /// The error says why there are no rules for this engine.
    pub fn of(table: &EngineTable) -> Result<Self, String> {
        let engine = named(&table.name).and_then(|engine| Some((engine, engine.rules()?)));
        let (engine, rules) = engine.ok_or_else(|| {
            let known = audited().map(|rules| rules.tables().id.0);
            format!("it knows {}", join(known))
        })?;
        let tables = rules.tables();
        let version = match Self::stated(table) {
            None => tables.newest(),
            Some(text) => rules
                .version_of(text)
                .ok_or(format!("`{text}` is no release's number"))?,
        };
        let flags = Flags::parse(engine.flags(), &table.args, &table.env);
        Self::new(tables, version, flags)
    }

    /// That of the pair's engine, if there are rules for it.
    pub fn named_by(pair: &Pair) -> Option<Self> {
        Self::of(pair.intent.engine.as_ref()?).ok()
    }

    /// The one that the pair names, or with none named, each that it may be.
    pub fn possible_for(pair: &Pair) -> Vec<Self> {
        let is_stated = pair.intent.engine.as_ref().and_then(Self::stated).is_some();
        match Self::named_by(pair) {
            Some(newest) if !is_stated => newest.every_known().collect(),
            named => Vec::from_iter(named),
        }
    }

    pub fn rules(&self) -> &'static dyn Rules {
        let rules = self.id().engine().rules();
        rules.expect("a release is made from the tables of an engine's rules")
    }

    /// Whether its rules are for files in the format of this checkpoint.
    pub fn loads(&self, checkpoint: &Checkpoint) -> bool {
        self.rules().loads_only_gguf() == checkpoint.gguf.is_some()
    }

    /// Whether its server has this flag.
    pub fn takes(&self, flag: &str) -> bool {
        let meant = self.id().engine().flags().meant_by(flag);
        meant.iter().any(|(_, span)| self.has(*span))
    }

    pub fn effective(&self, models: Models) -> Effective {
        self.rules().effective(self, models)
    }
}

impl Serialize for EngineId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.key().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for EngineId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        let unknown = || serde::de::Error::custom(format!("unknown engine `{name}`"));
        named(&name).map(Engine::id).ok_or_else(unknown)
    }
}

impl JsonSchema for EngineId {
    fn schema_name() -> Cow<'static, str> {
        "EngineId".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let keys = ENGINES.map(|engine| engine.id().key());
        json_schema!({"description": "A serving engine.", "type": "string", "enum": keys})
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checkpoint::family;

    #[test]
    fn releases_are_in_order_and_every_capability_starts_at_a_known_one() {
        for tables in audited().map(Rules::tables) {
            assert!(tables.releases.is_sorted_by(|a, b| a < b), "{}", tables.id);
            assert!(
                tables
                    .confirmed
                    .is_none_or(|own| tables.releases.contains(&own))
            );
            let rows = tables.capabilities.values().flat_map(|names| names.iter());
            let rows = rows.flat_map(|(name, spans)| spans.iter().map(|span| (*name, *span)));
            let flags = tables.id.engine().flags().known();
            assert!(flags.is_sorted_by_key(|(flag, _)| *flag));
            for (name, span) in rows.chain(flags.iter().copied()) {
                assert!(tables.releases.contains(&span.from), "{name}");
            }
            for (capability, _) in tables.listed {
                assert!(tables.rows(capability).next().is_some(), "{capability}");
            }
        }
    }

    #[test]
    fn each_release_states_how_it_wires_an_mtp_layer() {
        for (engine, family, expected) in [
            ("sglang", "qwen3_5", [true, true, false]),
            ("vllm", "qwen3_5", [true, true, false]),
            ("sglang", "mimo", [true, true, true]),
            ("vllm", "mimo", [false, true, true]),
            ("sglang", "glm4_moe", [true, true, false]),
            ("vllm@0.33.0", "glm4_moe", [true, false, true]),
            ("vllm@0.34.0", "glm4_moe", [true, true, true]),
            ("vllm@0.23.0", "deepseek_v3", [true, false, true]),
            ("vllm@0.24.0", "deepseek_v3", [true, true, true]),
        ] {
            let release = Release::of(&engine.parse().unwrap()).unwrap();
            let style = family::of(family).unwrap().mtp.unwrap();
            let wiring = release.rules().mtp_wiring(&release, style, family);
            let stated = [
                wiring.reads_normed_state,
                wiring.passes_on_normed_state,
                wiring.masks_first_embedding,
            ];
            assert_eq!(stated, expected, "{engine}, {family}");
        }
    }
}
