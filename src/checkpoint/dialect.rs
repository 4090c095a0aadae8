//! Turns each producer's config into a `Model`. Dialects end here.

use super::classify::{self, Class};
use super::json::Section;
use super::model::{Block, Eagle3, Kind, Model, Names, TapList};
use super::tensors::Tensors;
use crate::finding::{Code, Finding, Side};

/// Families whose layers are Llama's, give or take biases and norms.
const DENSE_FAMILIES: [&str; 4] = ["llama", "mistral", "qwen2", "qwen3"];
const MOST_LAYERS: usize = 4096;
const TAP_KEY: &str = "eagle_aux_hidden_state_layer_ids";

/// Without tensors a target is taken at its config's word, which is enough to judge a head.
pub fn describe(side: Side, config: &Section, tensors: Option<&Tensors>) -> Result<Model, Finding> {
    let sizes = ["text_config", "transformer_layer_config"]
        .iter()
        .find_map(|key| config.section(key))
        .unwrap_or_else(|| config.clone());
    let names = tensors.map_or(
        Names {
            root: "model.",
            midlayer: false,
        },
        classify::names,
    );
    let dialect = Dialect {
        side,
        config,
        sizes,
        tensors,
        names,
    };
    match tensors.map_or(Class::Language, |t| classify::classify(t, &dialect.names)) {
        Class::Foreign(what) => Err(dialect.unknown(&format!("it looks like {what}"))),
        Class::Unknown if side == Side::Draft => {
            Err(dialect.unknown("its tensors are those of no draft that we know"))
        }
        class => dialect.model(class),
    }
}

struct Dialect<'a> {
    side: Side,
    config: &'a Section,
    sizes: Section,
    tensors: Option<&'a Tensors>,
    names: Names,
}

impl Dialect<'_> {
    fn unknown(&self, reason: &str) -> Finding {
        Finding::new(
            Code::UnknownArchitecture,
            format!("the {}'s layout is unknown: {reason}", self.side),
            "EAGLE and EAGLE3 heads and Llama-style models are audited; measure this pair on \
             its engine",
        )
    }

    fn has(&self, tensor: &str) -> bool {
        self.tensors.is_some_and(|t| t.get(tensor).is_some())
    }

    fn model(self, class: Class) -> Result<Model, Finding> {
        let sizes = &self.sizes;
        let is_head = matches!(class, Class::Eagle | Class::Eagle3);
        let family = sizes.text("model_type").or(is_head.then_some("llama"));
        let dense = family.filter(|family| DENSE_FAMILIES.contains(family));
        let sized = ["hidden_size", "num_hidden_layers"].map(|key| sizes.get(key).is_some());
        if dense.is_none() && (is_head || sized.contains(&false)) {
            let reason = format!("its `model_type` is {}", family.unwrap_or("absent"));
            return Err((self.unknown(&reason)).at(sizes.label("model_type", "not known")));
        }

        let hidden = sizes.required_count("hidden_size")?;
        let layers = sizes.required_count("num_hidden_layers")?;
        if layers > MOST_LAYERS {
            let expected = "the number of layers in the weights";
            return Err(sizes.bad_value("num_hidden_layers", &format!("is {layers}"), expected));
        }
        let vocab = match (sizes.count("vocab_size")?, self.embedding_rows()) {
            (None, Some(rows)) => rows,
            _ => sizes.required_count("vocab_size")?,
        };
        let mut unsupported = self.unsupported(family)?;
        let kind = match class {
            // The authors' loader takes an absent `bias` to mean true.
            Class::Eagle => Kind::Eagle {
                fc_bias: sizes.flag("bias")?.unwrap_or(true),
            },
            Class::Eagle3 => Kind::Eagle3(self.eagle3(hidden, vocab, &mut unsupported)?),
            _ => Kind::Language,
        };
        let block = dense.map(|family| self.block(family, hidden, is_head));
        let tied = [sizes, self.config].map(|section| section.flag("tie_word_embeddings"));
        let [inner, outer] = tied;
        Ok(Model {
            kind,
            hidden,
            layers,
            vocab,
            max_positions: sizes.count("max_position_embeddings")?,
            tied: inner?.or(outer?).unwrap_or(false),
            quantised: self.is_quantised(),
            block: block.transpose()?,
            unsupported,
            names: self.names,
            sizes: self.sizes,
        })
    }

    fn is_quantised(&self) -> bool {
        let sections = [self.config, &self.sizes];
        (sections.iter()).any(|section| section.get("quantization_config").is_some())
    }

    fn embedding_rows(&self) -> Option<usize> {
        let mut tensors = self.tensors?.by_name.iter();
        let (_, embedding) = tensors.find(|(name, _)| name.ends_with("embed_tokens.weight"))?;
        embedding.shape.first().copied().filter(|rows| *rows > 0)
    }

    fn rope(&self) -> Option<Section> {
        (self.sizes.section("rope_parameters")).or_else(|| self.sizes.section("rope_scaling"))
    }

    fn block(&self, family: &str, hidden: usize, is_head: bool) -> Result<Block, Finding> {
        let sizes = &self.sizes;
        let heads = sizes.required_count("num_attention_heads")?;
        let kv_heads = sizes.count("num_key_value_heads")?.unwrap_or(heads);
        if heads % kv_heads != 0 {
            let fault = format!("is {kv_heads}, which does not divide {heads} attention heads");
            let expected = "the number of key heads in the weights";
            return Err(sizes.bad_value("num_key_value_heads", &fault, expected));
        }
        let head_dim = sizes.count("head_dim")?.unwrap_or(hidden / heads);
        if head_dim == 0 || head_dim % 2 != 0 {
            let fault = format!("comes to {head_dim}, and rotary embedding needs an even size");
            return Err(sizes.bad_value("head_dim", &fault, "the size of one attention head"));
        }
        // Heads for Qwen come both with and without the family's extras.
        let extra = |name: &str| !is_head || self.has(&self.names.in_layer(0, name));
        let attention_bias = sizes.flag("attention_bias")?.unwrap_or(false);
        let nested_theta = self.rope().map(|rope| rope.positive_number("rope_theta"));
        let theta = (nested_theta.transpose()?.flatten()).or(sizes.positive_number("rope_theta")?);
        Ok(Block {
            intermediate: sizes.required_count("intermediate_size")?,
            heads,
            kv_heads,
            head_dim,
            norm_epsilon: sizes.positive_number("rms_norm_eps")?.unwrap_or(1e-6) as f32,
            rope_theta: theta.unwrap_or(10_000.0),
            qkv_bias: attention_bias || (family == "qwen2" && extra("self_attn.q_proj.bias")),
            output_bias: attention_bias && family != "qwen2",
            mlp_bias: sizes.flag("mlp_bias")?.unwrap_or(false),
            qk_norm: family == "qwen3" && extra("self_attn.q_norm.weight"),
        })
    }

    fn unsupported(&self, family: Option<&str>) -> Result<Vec<String>, Finding> {
        let sizes = &self.sizes;
        let rope_type = self.rope().and_then(|rope| {
            let kind = rope.text("rope_type").or(rope.text("type"))?;
            (kind != "default").then(|| format!("RoPE scaling of type `{kind}`"))
        });
        let activation = sizes.text("hidden_act").filter(|name| *name != "silu");
        let partial = sizes.positive_number("partial_rotary_factor")?;
        let found = [
            (family != Some("llama")).then(|| format!("`model_type` {}", family.unwrap_or("none"))),
            self.is_quantised().then(|| "quantised weights".to_owned()),
            rope_type,
            activation.map(|name| format!("the activation `{name}`")),
            (partial.filter(|factor| *factor != 1.0)).map(|_| "partial RoPE".to_owned()),
            (sizes.flag("rope_interleaved")? == Some(true)).then(|| "interleaved RoPE".to_owned()),
        ];
        Ok(found.into_iter().flatten().collect())
    }

    fn eagle3(
        &self,
        hidden: usize,
        vocab: usize,
        unsupported: &mut Vec<String>,
    ) -> Result<Eagle3, Finding> {
        let config = self.config;
        let nested = config.section("eagle_config");
        let switch = |key: &str| {
            let inner = nested.as_ref().map(|nested| nested.flag(key)).transpose()?;
            Ok::<_, Finding>(inner.flatten().or(config.flag(key)?))
        };
        if switch("use_aux_hidden_state")? == Some(false) {
            return Err(self.unknown("it is an EAGLE3 head that reads no taps"));
        }
        if self.has(&self.names.in_layer(1, "mlp.up_proj.weight")) {
            return Err(self.unknown("it is an EAGLE3 head with several layers"));
        }
        if self.has(&self.names.in_layer(0, "self_attn.kv_b_proj.weight")) {
            return Err(self.unknown("it is an EAGLE3 head with latent attention"));
        }
        let mut norm = |key: &str| {
            let on = switch(key)? == Some(true);
            unsupported.extend(on.then(|| format!("`{key}`")));
            Ok::<_, Finding>(on)
        };
        norm("norm_before_residual")?;
        norm("norm_output")?;

        // vLLM reads the top-level list as taps. SGLang reads the nested one as layer outputs.
        let places = [
            (Some(config), TAP_KEY, 0),
            (
                nested.as_ref(),
                "eagle_config.eagle_aux_hidden_state_layer_ids",
                1,
            ),
        ];
        let mut tap_lists = Vec::new();
        for (section, key, offset) in places {
            let Some(section) = section else { continue };
            let written = section.whole_numbers(TAP_KEY)?.unwrap_or_default();
            if !written.is_empty() {
                tap_lists.push(TapList {
                    key,
                    written,
                    offset,
                    label: section.label(TAP_KEY, "the taps are named here"),
                });
            }
        }
        let draft_vocab = config.count("draft_vocab_size")?;
        Ok(Eagle3 {
            draft_vocab: draft_vocab.unwrap_or(vocab),
            own_head: draft_vocab.is_some() || self.has(Names::HEAD),
            tap_width: config.count("target_hidden_size")?.unwrap_or(hidden),
            tap_lists,
            fc_bias: config.flag("bias")?.unwrap_or(false),
            norm_per_tap: norm("fc_norm")?,
            norm_before_fc: norm("norm_before_fc")?,
        })
    }
}
