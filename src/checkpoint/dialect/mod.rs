//! Turns each producer's config into a `Model`. Dialects end here.

mod block;
mod classify;
mod config_class;
pub mod families;
mod heads;
mod mobilint;
pub mod mtp;
mod positions;
mod unsupported;

pub use classify::Class;
pub use config_class::ConfigClass;
pub use mobilint::{DRAFT_PREFIX as BUNDLE_DRAFT_PREFIX, is_bundle};

use super::{Checkpoint, Familiarity, Kind, Model, Names, Section, Tensors};
use crate::finding::{Code, Finding, Side};
use crate::support::limits::{LARGEST_COUNT, LAYERS};

struct Dialect<'a> {
    side: Side,
    checkpoint: &'a Checkpoint,
    config: &'a Section,
    sizes: Section,
    names: Names,
}

/// Without tensors a target is taken at its config's word, which is enough to judge a head.
/// `class` is given where the caller has already picked the tensors for it.
pub fn describe(
    checkpoint: &Checkpoint,
    config: &Section,
    class: Option<Class>,
) -> Result<Model, Finding> {
    let tensors = checkpoint.tensors.as_ref();
    let nested = ["text_config", "llm_config", "transformer_layer_config"].iter();
    let sizes = nested.filter_map(|key| config.section(key)).next();
    let dialect = Dialect {
        side: checkpoint.side,
        checkpoint,
        config,
        sizes: sizes.unwrap_or_else(|| config.clone()),
        names: classify::names(tensors),
    };
    let class = class.unwrap_or_else(|| match tensors {
        _ if is_bundle(config) => Class::Compiled,
        Some(tensors) => classify::classify(config, tensors, &dialect.names),
        None => Class::Language,
    });
    match class {
        Class::Foreign(what) => Err(dialect.unknown(&format!("it looks like {what}"))),
        Class::Unknown if dialect.side == Side::Draft => {
            Err(dialect.unknown("its tensors are those of no draft that we know"))
        }
        Class::Language
            if checkpoint
                .architecture()
                .is_some_and(|class| class.ends_with("Classification")) =>
        {
            Err(dialect.unknown("it is a classifier, and writes no text"))
        }
        Class::Unknown => dialect.model(Class::Language),
        class => dialect.model(class),
    }
}

pub fn unknown_layout(side: Side, reason: &str) -> Finding {
    Finding::new(
        Code::UnknownArchitecture,
        format!("the {side}'s layout is unknown: {reason}"),
        "EAGLE, EAGLE3, DFlash, MTP and ordinary decoders are audited; measure this pair on its \
         engine",
    )
}

impl Dialect<'_> {
    fn unknown(&self, reason: &str) -> Finding {
        unknown_layout(self.side, reason)
    }

    fn tensors(&self) -> Option<&Tensors> {
        self.checkpoint.tensors.as_ref()
    }

    fn has(&self, tensor: &str) -> bool {
        self.tensors().is_some_and(|t| t.get(tensor).is_some())
    }

    fn model(self, class: Class) -> Result<Model, Finding> {
        let sizes = &self.sizes;
        let is_language = matches!(class, Class::Language);
        let stated = sizes.text("model_type").or(self.config.text("model_type"));
        let family = stated.unwrap_or(if is_language { "" } else { "llama" });
        let familiarity = self.familiarity(&class, family);
        let is_sized = ["hidden_size", "num_hidden_layers"].map(|key| sizes.get(key).is_some());
        if familiarity == Familiarity::Unknown && is_sized.contains(&false) {
            let reason = format!("its `model_type` is {}", stated.unwrap_or("absent"));
            return Err((self.unknown(&reason)).at(sizes.label("model_type", "not known")));
        }

        // A multimodal model's config leaves out whatever equals its class's default.
        let is_multimodal = is_language && !sizes.is_root();
        let embedding = self.tensors().and_then(|t| t.get(&self.names.embedding()));
        let stored = |axis: usize| {
            embedding?
                .shape
                .get(axis)
                .copied()
                .filter(|size| (1..=LARGEST_COUNT).contains(size))
        };
        let hidden = self.size("hidden_size", stored(1).filter(|_| is_multimodal))?;
        let layers = self.size(
            "num_hidden_layers",
            (self.listed_layers()).or(self.stored_layers().filter(|_| is_multimodal)),
        )?;
        let vocab = self.size("vocab_size", stored(0))?;
        if !LAYERS.allows(layers) {
            let expected = "the number of layers in the weights";
            return Err(sizes.bad_value(
                "num_hidden_layers",
                &format!("is {layers}, over the limit of {LAYERS}"),
                expected,
            ));
        }

        let knows_the_layer = match class {
            // Quantisers store experts in more ways than we can list.
            Class::Language if self.checkpoint.quantisation.is_some() => {
                families::is_dense(family) && !is_multimodal
            }
            Class::Language => families::has_known_layers(family) && !is_multimodal,
            Class::Compiled => false,
            _ => familiarity != Familiarity::Unknown,
        };
        let block = knows_the_layer.then(|| self.block(family, hidden, layers, &class));
        let kind = match class {
            Class::Eagle => Kind::Eagle(self.eagle()?),
            Class::Eagle3 => Kind::Eagle3(self.eagle3(hidden, layers, vocab)?),
            Class::Dflash => Kind::Dflash(self.dflash(hidden, layers, vocab)?),
            Class::Mtp(mtp) => Kind::Mtp(mtp),
            Class::Compiled => Kind::Compiled(self.bundle(vocab)?),
            _ => Kind::Language,
        };
        let block = block.transpose()?;
        let [inner, outer] = [sizes, self.config].map(|s| s.flag("tie_word_embeddings"));
        Ok(Model {
            family: family.to_owned(),
            hidden,
            layers,
            vocab,
            max_positions: sizes.count("max_position_embeddings")?,
            tied: inner?.or(outer?).unwrap_or(false),
            quantised: self.checkpoint.quantisation.is_some(),
            familiarity,
            unsupported: self.unsupported(family, &kind, block.as_ref(), layers)?,
            block,
            unknown_switches: self.unknown_switches(&kind),
            kind,
            names: self.names,
            sizes: self.sizes,
        })
    }

    fn familiarity(&self, class: &Class, family: &str) -> Familiarity {
        let is_known = match class {
            Class::Language => families::is_known(family),
            Class::Mtp(_) => families::has_known_mtp(family),
            Class::Compiled => true,
            _ if !families::makes_heads(family) => false,
            _ => {
                let format = self.config.text("speculators_model_type");
                let is_ours = self
                    .checkpoint
                    .architecture()
                    .is_none_or(families::is_draft_class);
                return match format {
                    None | Some("eagle3" | "dflash") if is_ours => Familiarity::Known,
                    None | Some("eagle" | "eagle3" | "dflash") => Familiarity::OtherClass,
                    Some(_) => Familiarity::Unknown,
                };
            }
        };
        if is_known {
            Familiarity::Known
        } else {
            Familiarity::Unknown
        }
    }

    fn size(&self, key: &str, stored: Option<usize>) -> Result<usize, Finding> {
        match (self.sizes.count(key)?, stored) {
            (None, Some(size)) => Ok(size),
            _ => self.sizes.required_count(key),
        }
    }

    /// Nemotron-H counts its layers only by giving the kind of each.
    fn listed_layers(&self) -> Option<usize> {
        let listed = (self.sizes.get("layers_block_type")).and_then(|kinds| kinds.as_array());
        let spelled = self.sizes.text("hybrid_override_pattern");
        (listed.map(Vec::len).or(spelled.map(str::len))).filter(|layers| *layers > 0)
    }

    fn stored_layers(&self) -> Option<usize> {
        let names = self.tensors()?.by_name.keys();
        let layers = names.filter_map(|name| self.names.layer_of(name));
        layers.map(|(layer, _)| layer.saturating_add(1)).max()
    }
}
