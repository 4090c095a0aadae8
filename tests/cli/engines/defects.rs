//! Each row of the engines' tables of defects, on both sides of both ends of its span.

use serde_json::{Value, json};

use super::sglang_eagle;
use crate::support::blocks::{domino, dspark, headless_dspark};
use crate::support::dialects::*;
use crate::support::model::{Model, Tensor};
use crate::support::targets::step3p5;
use crate::support::tiny::{VOCAB, WIDTH, eagle, eagle3, standalone, target};
use crate::support::{PAIR_FILE, Project, repository_path};

/// The oldest and the newest known release.
pub const EVERY_SGLANG: &str = "+0.4.10 +1.0.1";
pub const EVERY_VLLM: &str = "+0.19.1 +0.36.0";

/// A pair that meets one row.
pub struct Example {
    /// Words that only this row has.
    says: &'static str,
    /// Each with `+` if it has the defect, and `-` if it does not.
    releases: &'static str,
    target: Model,
    draft: Model,
    /// Keys of a pair file's `[engine]`.
    settings: String,
    /// Whether the draft is `acme/draft`, at a commit that is tagged `v1`.
    is_on_the_hub: bool,
    /// A launch line that takes the pair file's place.
    line: Option<&'static str>,
}

pub fn example(says: &'static str, releases: &'static str, draft: Model) -> Example {
    Example {
        says,
        releases,
        target: target(),
        draft,
        settings: String::new(),
        is_on_the_hub: false,
        line: None,
    }
}

impl Example {
    pub fn with_args(self, flags: &str) -> Self {
        let settings = super::args(flags);
        Self { settings, ..self }
    }

    pub fn with_keys(self, keys: Value) -> Self {
        self.with_args(&format!("-sc {keys}"))
    }

    pub fn with_variable(self, name: &str, value: &str) -> Self {
        let settings = format!("env.{name} = '{value}'");
        Self { settings, ..self }
    }

    pub fn with_target(self, target: Model) -> Self {
        Self { target, ..self }
    }

    fn on_the_hub(self) -> Self {
        Self {
            is_on_the_hub: true,
            ..self
        }
    }

    pub fn with_line(self, line: &'static str) -> Self {
        let line = Some(line);
        Self { line, ..self }
    }

    pub fn assert_on(&self, engine: &str) {
        let project = Project::with_pair(&self.target, &self.draft);
        if self.is_on_the_hub {
            let commit = project.hub.publish("acme/draft", &self.draft);
            project.hub.tag("v1", &commit);
            let pinned = format!("repo = 'acme/draft'\nrevision = '{commit}'");
            project.edit(PAIR_FILE, r#"path = "../../draft""#, &pinned);
        }
        project.add_to_pair_file(&format!("[engine]\nname = '{engine}'\n{}", self.settings));
        for release in self.releases.split(' ') {
            let check = format!("check --engine {engine}@{}", &release[1..]);
            let run = match self.line {
                Some(line) => project.launch(&check, line),
                None => project.json(&check),
            };
            let findings = run.report["findings"].as_array().expect(&run.stderr);
            let is_reported = findings.iter().any(|finding| {
                let is_a_row = finding["help"].as_str().unwrap().ends_with(".py)");
                is_a_row && finding["message"].as_str().unwrap().contains(self.says)
            });
            let says = self.says;
            assert_eq!(is_reported, release.starts_with('+'), "{release}: {says}");
        }
    }
}

pub fn assert_table(engine: &str, table: &str, examples: &[Example]) {
    let path = repository_path(&format!("src/engine/{engine}/rules/{table}.rs"));
    let source = std::fs::read_to_string(path).unwrap();
    let rows = source.matches("Defect {").count();
    assert_eq!(examples.len(), rows, "each row needs an example");
    for example in examples {
        example.assert_on(engine);
    }
}

/// Step's MTP layers, with none of its decoder.
fn step_mtp() -> Model {
    let mut model = step3p5();
    let layers = ["model.layers.8.", "model.layers.9.", "model.layers.10."];
    model
        .tensors
        .retain(|name, _| layers.iter().any(|layer| name.starts_with(layer)));
    model
}

fn with_a_first_norm() -> Model {
    let switch = json!({"use_input_layernorm_in_first_layer": true});
    let head = sglang_eagle().set("eagle_config", switch);
    head.with_shapes("layers.0.", &[("input_layernorm.weight", &[WIDTH])])
}

fn with_a_mask_embedding() -> Model {
    dflash().with_file("mask_embedding.pt", "weights")
}

#[test]
fn files_on_sglang() {
    let null = |key| full_vocabulary().set(key, Value::Null);
    let tied = sglang_eagle().set("tie_word_embeddings", true);
    let unbiased = sglang_eagle().set("bias", false).without("fc.bias");
    let uncounted = full_vocabulary().unset("draft_vocab_size");
    let one_tap = nested_taps(&[3]).with_shapes("", &[("fc.weight", &[WIDTH, WIDTH])]);
    let no_taps = json!({"use_aux_hidden_state": false});
    let no_taps = eagle3().without("fc.weight").set("eagle_config", no_taps);
    let mut reduced = dflash().set("draft_vocab_size", 256);
    for name in ["lm_head.weight", "d2t"] {
        reduced = reduced.with_tensor(name, eagle3().tensors[name].clone());
    }
    let mut hybrid = qwen3_5();
    hybrid.config["text_config"]["layer_types"] =
        json!(["linear_attention", "full_attention"].repeat(4));
    hybrid.config["text_config"]["full_attention_interval"] = 4.into();

    #[rustfmt::skip]
    let examples = [
        example("no STANDALONE", "+0.4.10 +0.5.1 -0.5.2", standalone()),
        example("no DFLASH", "+0.4.10 +0.5.10 -0.5.11", dflash()),
        example("EAGLE head with `tie", EVERY_SGLANG, tied),
        example("no first or final norm", EVERY_SGLANG, with_a_first_norm()),
        example("always gives `fc` a bias", EVERY_SGLANG, unbiased),
        example("`midlayer`", "+0.4.10 +0.5.11 -0.5.12", modelopt()),
        example("`draft_vocab_size` is absent", EVERY_SGLANG, uncounted),
        example("`draft_vocab_size` is null", "+0.4.10 +0.5.1 -0.5.2", null("draft_vocab_size")),
        example("`target_hidden_size`", "+0.5.11 +1.0.1", null("target_hidden_size")),
        example("`eagle_config`", "-0.5.7 +0.5.8 +0.5.14 -0.5.15", null("eagle_config")),
        example("skips `fc`", EVERY_SGLANG, one_tap),
        example("`use_aux_hidden_state`", "+0.4.10 +0.5.7 -0.5.8", no_taps),
        example("mask_embedding.pt, so", "+0.5.11 +0.5.19 -0.5.20", with_a_mask_embedding()),
        example("from the hub", "-0.5.19 +0.5.20 +1.0.1", with_a_mask_embedding())
            .on_the_hub(),
        example("reduced `lm_head.weight`", "+0.5.11 +1.0.1", reduced),
        example("`full_attention_interval`", EVERY_SGLANG, eagle3()).with_target(hybrid),
    ];
    assert_table("sglang", "file_defects", &examples);
}

#[test]
fn launches_on_sglang() {
    #[rustfmt::skip]
    let examples = [
        example("further MTP layers", "-0.5.6 +0.5.7 +1.0.1", sglang_eagle())
            .with_target(target().of_class("MiMoV2FlashForCausalLM"))
            .with_args("--speculative-algorithm NEXTN"),
        example("no Spec V1", "-0.5.12 +0.5.13 +1.0.1", eagle3())
            .with_variable("SGLANG_ENABLE_SPEC_V2", "0"),
        example("`--device cpu`", "-0.5.15 +0.5.16 +1.0.1", dflash()).with_args("--device cpu"),
        example("fails offline", "-0.5.11 +0.5.12 +0.5.23 -1.0.1", eagle3())
            .with_variable("HF_HUB_OFFLINE", "1")
            .on_the_hub(),
        example("random weights", EVERY_SGLANG, eagle3()).with_args("--load-format dummy"),
        example("other classes", EVERY_SGLANG, eagle3())
            .with_variable("SGLANG_EXTERNAL_MODEL_PACKAGE", "acme"),
        example("no draft's KV cache", "+0.4.10 +0.5.10 -0.5.11", eagle3())
            .with_args("--enable-hierarchical-cache"),
        example("sparse attention", "-0.5.10 +0.5.11 +0.5.17 -0.5.18", eagle3().set("index_topk", 8))
            .with_args("--enable-hierarchical-cache"),
    ];
    assert_table("sglang", "launch_defects", &examples);
}

#[test]
fn files_on_vllm() {
    let identity = Tensor::filled(&[VOCAB], 0.0).stored_as(safetensors::Dtype::I64);
    let mapped = full_vocabulary().with_tensor("d2t", identity);
    let null = eagle3().set("target_hidden_size", Value::Null);
    let tied = full_vocabulary().set("tie_word_embeddings", true);
    let silent = speculators().unset("norm_before_residual");
    let off = |key| eagle3().set(key, false);

    #[rustfmt::skip]
    let examples = [
        example("crashes on `fc.bias`", "+0.19.1 +0.24.0 -0.25.0", eagle()),
        example("`fc.bias` is dropped", "-0.24.0 +0.25.0 +0.36.0", eagle()),
        example("a first norm", EVERY_VLLM, with_a_first_norm()),
        example("`layer_types`", EVERY_VLLM, eagle().set("layer_types", ["full_attention"])),
        example("only under the name", EVERY_VLLM, eagle3().renaming(|n| n.replace("d2t", "d2t_0"))),
        example("`d2t`", "-0.29.0 +0.30.0 +0.36.0", mapped),
        example("`target_hidden_size`", EVERY_VLLM, null),
        example("ties it", EVERY_VLLM, tied.without("lm_head.weight")),
        example("`norm_before_residual`", EVERY_VLLM, silent),
        example("`is_causal`", EVERY_VLLM, off("is_causal")),
        example("`rope_is_neox_style`", EVERY_VLLM, off("rope_is_neox_style")),
        example("`rope_interleave`", EVERY_VLLM, latent_head().set("rope_interleave", false)),
        example("mask_embedding.pt", "+0.20.0 +0.24.0 -0.25.0", with_a_mask_embedding()),
        example("was trained with by the target's", "+0.19.1 +0.22.1 -0.23.0", step_mtp()).with_target(step3p5()),
        example("own output head only", "-0.28.0 +0.29.0 +0.31.0 -0.32.0", step_mtp()).with_target(step3p5()),
        example("does not count it", EVERY_VLLM, eagle3())
            .with_target(Model::fixture("families/trained/mimo").unset("num_nextn_predict_layers"))
            .with_line(r#"vllm serve acme/tiny -sc '{"method": "mtp", "num_speculative_tokens": 1}'"#),
    ];
    assert_table("vllm", "file_defects", &examples);
}

#[test]
fn features_on_vllm() {
    let cached = |dtype| format!("--kv-cache-dtype {dtype}");
    let hybrid = target().set("linear_num_key_heads", 1);
    let mrope = json!({"rope_type": "default", "mrope_section": [2, 1, 1]});
    let mixed = json!(["sliding_attention", "full_attention"]);
    let mut prefixes = example("CONV_STATE", "-0.19.1 +0.20.0 +0.23.0 -0.24.0", eagle3())
        .with_target(hybrid)
        .with_args("--enable-prefix-caching");
    prefixes.settings += "\nenv.VLLM_SSM_CONV_STATE_LAYOUT = 'DS'";

    #[rustfmt::skip]
    let examples = [
        example("this attention back end", "+0.21.0 +0.23.0 -0.24.0", dflash())
            .with_keys(json!({"attention_backend": "flashinfer"})),
        example("only on Hopper", "+0.20.0 +0.23.0 -0.24.0", dflash()).with_args(&cached("fp8")),
        example("both this", "+0.20.0 +0.23.0 -0.24.0", dflash()).with_args(&cached("fp8_e5m2")),
        example("TurboQuant", "+0.20.0 +0.36.0", dflash()).with_args(&cached("turboquant_k8v4")),
        prefixes,
        example("multimodal", "+0.19.1 +0.20.2 -0.21.0", standalone())
            .with_target(target().set("vision_config", json!({}))),
        example("M-RoPE", "+0.19.1 +0.30.0 -0.31.0", standalone().set("rope_scaling", mrope)),
        example("KV cache group", "+0.19.1 +0.30.0 -0.31.0", standalone().set("layer_types", mixed)),
        example("CUDA graphs", "+0.19.1 +0.22.1 -0.23.0", eagle3())
            .with_args("--max-cudagraph-capture-size 1"),
        example("Qwen4Exp", "-0.28.0 +0.29.0 +0.36.0", eagle3())
            .with_target(target().of_class("Qwen4ExpForCausalLM")),
    ];
    assert_table("vllm", "feature_defects", &examples);
}

#[test]
fn launches_on_vllm() {
    let blind = json!({"enable_adaptive_verification": true, "use_local_argmax_reduction": true});
    let rejection = |method| json!({ "rejection_sample_method": method });
    let dummy = json!({"draft_load_config": {"load_format": "dummy"}});

    #[rustfmt::skip]
    let examples = [
        example("adaptive verification", "-0.29.0 +0.30.0 +0.36.0", dflash()).with_keys(blind),
        example("`synthetic`", EVERY_VLLM, eagle3()).with_keys(rejection("synthetic")),
        example("`fly`", EVERY_VLLM, eagle3()).with_keys(rejection("fly")),
        example("both models", EVERY_VLLM, eagle3()).with_args("--load-format dummy"),
        example("the draft random", EVERY_VLLM, eagle3()).with_keys(dummy),
        example("`--hf-overrides`", EVERY_VLLM, eagle3()).with_args("--hf-overrides.rope_theta 5"),
        example("one `--revision`", EVERY_VLLM, speculators())
            .on_the_hub()
            .with_line("vllm serve acme/draft --revision v1"),
        example("no model runner V1", "-0.33.0 +0.34.0 +0.36.0", eagle3())
            .with_variable("VLLM_USE_V2_MODEL_RUNNER", "0"),
        example("other models", EVERY_VLLM, eagle3())
            .with_variable("VLLM_MODEL_REDIRECT_PATH", "paths.json"),
    ];
    assert_table("vllm", "launch_defects", &examples);
}

#[test]
fn block_drafts_on_sglang() {
    let wider = dflash().set("target_hidden_size", 2 * WIDTH);
    let longer_prefix = domino().nesting(json!({"pure_draft_prefix_len": 2}));

    #[rustfmt::skip]
    let examples = [
        example("no DSPARK", "+0.4.10 +0.5.15 -0.5.16", dspark("vanilla")),
        example("`markov_rank` over 0", "-0.5.15 +0.5.16 +1.0.1", headless_dspark()),
        example("a Domino head only", "-0.5.19 +0.5.20 +1.0.1", longer_prefix),
        example("`target_hidden_size`", "+0.5.11 +1.0.1", wider),
        example("`num_target_layers`", "+0.5.11 +1.0.1", dflash().set("num_target_layers", 5)),
    ];
    assert_table("sglang", "block_defects", &examples);
}

#[test]
fn block_drafts_on_vllm() {
    let unmasked = dflash().set("dflash_config", json!({"target_layer_ids": [1, 5]}));
    let three_taps = dspark("vanilla")
        .set("target_layer_ids", [1, 3, 5])
        .with_shapes("", &[("fc.weight", &[WIDTH, 3 * WIDTH])]);
    let partial = dflash().set("partial_rotary_factor", 0.25);
    let partial = partial.into_speculator("dflash", "DFlashDraftModel");
    let blind = dspark("vanilla").without_all("confidence_head.");
    let longer = dspark("vanilla").set("dspark_block_size", 9);

    #[rustfmt::skip]
    let examples = [
        example("mask token", "-0.19.1 +0.20.0 +0.36.0", unmasked),
        example("as many taps", "+0.25.0 +0.26.0 -0.27.0", three_taps),
        example("RoPE layout", "-0.27.1 +0.28.0 -0.29.0", dflash()).with_target(deepseek()),
        example("speculators copied", "-0.19.1 +0.20.0 +0.36.0", partial),
        example("Gemma's embeddings", "-0.19.1 +0.20.0 +0.36.0", dflash()).with_target(target().set("model_type", "gemma3_text")),
        example("selector in model runner V1", "-0.24.0 +0.25.0 +0.33.0 -0.34.0", dspark("vanilla"))
            .with_variable("VLLM_USE_V2_MODEL_RUNNER", "0"),
        example("no confidence head", "-0.27.1 +0.28.0 +0.29.0 -0.30.0", blind)
            .with_keys(json!({"enable_adaptive_verification": true})),
        example("`dspark_block_size`", "-0.25.1 +0.26.0 +0.27.1 -0.28.0", longer),
        example("needs a `markov_rank`", "-0.24.0 +0.25.0 +0.36.0", headless_dspark().unset("markov_rank")),
        example("`dspark_draft_topk` over", "-0.27.1 +0.28.0 +0.36.0", dspark("vanilla").set("dspark_draft_topk", VOCAB + 1)),
    ];
    assert_table("vllm", "block_defects", &examples);
}
