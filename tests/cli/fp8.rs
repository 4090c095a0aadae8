//! FP8 checkpoints in each spelling, sound and damaged. The runtime's tests have their logits.

use half::f16;
use safetensors::Dtype;
use serde_json::{Value, json};

use crate::support::model::{Model, Tensor};
use crate::support::tiny::{eagle3, standalone, target};
use crate::support::{Project, Run};

const WHOLE: usize = usize::MAX;
const UP: &str = "model.layers.1.mlp.up_proj.weight";
const UP_SCALE: &str = "model.layers.1.mlp.up_proj.weight_scale_inv";
const NAN_CODE: f32 = 0x7f as f32;

struct Spelling {
    settings: Value,
    suffix: &'static str,
    block: [usize; 2],
    /// Of a scale, given the blocks down and across.
    shape: fn(usize, usize) -> Vec<usize>,
}

impl Spelling {
    fn new(settings: Value, block: [usize; 2]) -> Self {
        Self {
            settings,
            suffix: "_scale",
            block,
            shape: |down, across| vec![down, across],
        }
    }

    fn by_block() -> Self {
        let settings = json!({"quant_method": "fp8", "weight_block_size": [40, 24]});
        Self {
            suffix: "_scale_inv",
            ..Self::new(settings, [40, 24])
        }
    }

    fn shaped(self, shape: fn(usize, usize) -> Vec<usize>) -> Self {
        Self { shape, ..self }
    }

    /// The model in FP8, and the same weights in BF16: the scales are powers of two.
    fn pack(&self, model: &Model) -> [Model; 2] {
        let mut packed = model
            .clone()
            .set("quantization_config", self.settings.clone());
        let mut rounded = model.clone();
        for (name, tensor) in &mut rounded.tensors {
            let [rows, columns] = tensor.shape[..] else {
                continue;
            };
            if name.contains("embed") {
                continue;
            }
            let down = rows.div_ceil(self.block[0]);
            let across = columns.div_ceil(self.block[1]);
            let scale_of = |block: usize| 2f32.powi((block + name.len()) as i32 % 5 - 7);
            let mut codes = Vec::new();
            for (at, value) in tensor.values.iter_mut().enumerate() {
                let block = at / columns / self.block[0] * across + at % columns / self.block[1];
                // E4M3 is the top of an `f16` that is 256 times smaller, less one exponent bit.
                let factor = 256.0 * scale_of(block);
                let bits = f16::from_f32(*value / factor).to_bits() & 0xff80;
                codes.push(f32::from((bits >> 8 & 0x80) | (bits >> 7 & 0x7f)));
                *value = f16::from_bits(bits).to_f32() * factor;
            }
            let codes = Tensor::new(&tensor.shape, codes).stored_as(Dtype::F8_E4M3);
            let scales = Tensor::new(&(self.shape)(down, across), (0..).map(scale_of));
            packed = packed
                .with_tensor(name, codes)
                .with_tensor(&format!("{name}{}", self.suffix), scales);
        }
        [packed, rounded]
    }
}

fn in_fp8(model: &Model) -> Model {
    let [packed, _] = Spelling::by_block().pack(model);
    packed
}

/// No engine builds an output head in FP8, so a pair with such a head is `unproven`.
fn head_in_fp8() -> Model {
    let name = "lm_head.weight";
    let head = in_fp8(&eagle3()).without("lm_head.weight_scale_inv");
    head.with_tensor(name, eagle3().tensors[name].clone())
}

fn compressed(weights: Value) -> Value {
    let group = json!({"targets": ["Linear"], "weights": weights});
    json!({"quant_method": "compressed-tensors", "config_groups": {"group_0": group}})
}

fn run(target: &Model, draft: &Model, command: &str) -> Run {
    Project::with_pair(target, draft).json(command)
}

#[test]
fn every_spelling_gives_the_tokens_of_the_same_weights_in_bf16() {
    let modelopt = |algo: &str| json!({"quant_method": "modelopt", "quant_algo": algo});
    let by_channel = json!({"type": "float", "num_bits": 8, "strategy": "channel"});
    let per_tensor = json!({"quant_method": "fp8", "activation_scheme": "static"});
    for spelling in [
        Spelling::by_block(),
        Spelling::new(per_tensor, [WHOLE; 2]).shaped(|_, _| vec![]),
        Spelling::new(json!({"quant_method": "fbgemm_fp8"}), [1, WHOLE]),
        Spelling::new(compressed(by_channel), [1, WHOLE]),
        Spelling::new(modelopt("FP8"), [WHOLE; 2]).shaped(|_, _| vec![1]),
        Spelling::new(modelopt("FP8_PER_CHANNEL_PER_TOKEN"), [1, WHOLE]).shaped(|n, _| vec![n]),
        Spelling::new(modelopt("fp8_pb_wo"), [128; 2]).shaped(|n, k| vec![n, 1, k, 1]),
    ] {
        let [packed, rounded] = spelling.pack(&target());
        let unused: [(&str, &[usize]); 2] = [("input_scale", &[]), ("k_scale", &[1])];
        let packed = packed.with_shapes("model.layers.0.self_attn.k_proj.", &unused);
        let [packed_head, rounded_head] = spelling.pack(&eagle3());
        let [ours, theirs] =
            [(packed, packed_head), (rounded, rounded_head)].map(|(target, head)| {
                let run = run(&target, &head, "generate --max-new-tokens 8").exits(0);
                (run.results("output_ids"), run.results("accepted"))
            });
        assert_eq!(ours, theirs, "{}", spelling.settings);
    }
}

#[test]
fn a_sound_pair_passes_and_its_record_says_what_was_not_quantised() {
    let project = Project::with_pair(&in_fp8(&target()), &head_in_fp8());
    project
        .run("lock --max-new-tokens 24")
        .exits(0)
        .says("not quantised");
    let dtype = &project.record(1)["trial"]["dtype"];
    assert_eq!(dtype["target"], "F8_E4M3, BF16");
    assert_eq!(dtype["activations_quantised"], false);
    project.json("verify").exits(0);
}

#[test]
fn a_scale_that_is_missing_misshapen_or_mistyped_fails_the_audit() {
    // The second is audited only in outline.
    for sound in [target(), target().set("model_type", "gemma2")]
        .iter()
        .map(in_fp8)
    {
        let check = |target: Model| run(&target, &eagle3(), "check");
        let with_scale = |scale| sound.clone().with_tensor(UP_SCALE, scale);
        check(sound.clone()).exits(0);
        let input_scale = UP.replace("weight", "input_scale");
        let unscaled = sound.clone().without(UP_SCALE);
        check(unscaled.with_tensor(&input_scale, Tensor::filled(&[], 1.0)))
            .fails_with("tensors::dtype", &["no scale", UP_SCALE]);
        check(with_scale(Tensor::filled(&[2, 3], 1.0)))
            .fails_with("tensors::shape", &[UP_SCALE, "[2, 3]", "[3, 3]"]);
        check(with_scale(
            Tensor::filled(&[3, 3], 1.0).stored_as(Dtype::I32),
        ))
        .fails_with("tensors::dtype", &[UP_SCALE, "I32"]);
    }
}

#[test]
fn bad_codes_and_scales_are_found_among_the_weights() {
    let test = |tensor: &str, value: f32| {
        let damaged = in_fp8(&target()).changing(tensor, |values| values[4] = value);
        run(&damaged, &eagle3(), "test --max-new-tokens 24")
    };
    test(UP, NAN_CODE).fails_with("behaviour::not-finite", &[UP, "row 0"]);
    test(UP_SCALE, f32::INFINITY).fails_with("behaviour::not-finite", &[UP, "scales", "row 40"]);
    test(UP_SCALE, 5e3)
        .says("behaviour::damaged-weights")
        .says("may be inverted")
        .exits(1);
    for value in [0.0, -0.01] {
        test(UP_SCALE, value).fails_with("behaviour::damaged-weights", &[UP, "scale", "row 40"]);
    }
}

#[test]
fn a_heads_sampled_rows_are_read_with_their_scales() {
    let check = |tensor: &str, value: f32| {
        let damaged = in_fp8(&eagle3()).changing(tensor, |values| values.fill(value));
        run(&target(), &damaged, "check")
    };
    run(&target(), &head_in_fp8(), "check").finds(&["engine::not-portable"]);
    check("fc.weight", NAN_CODE)
        .says("`fc.weight` hold NaN")
        .exits(1);
    check("fc.weight_scale_inv", f32::NAN)
        .says("`fc.weight` hold NaN")
        .exits(1);
    check("lm_head.weight_scale_inv", 0.0).says("`lm_head.weight` are all zero");
}

#[test]
fn what_cannot_be_run_exactly_is_not_run() {
    let sound = || in_fp8(&standalone());
    let declaring = |settings| sound().set("quantization_config", settings);
    let mut rotated = Spelling::by_block().settings;
    rotated["transform_config"] = json!({"config_groups": {"u": {"type": "hadamard"}}});
    let by_group = json!({"type": "float", "num_bits": 8, "strategy": "group", "group_size": 32});
    let mut in_e5m2 = sound();
    in_e5m2.tensors.get_mut(UP).unwrap().dtype = Dtype::F8_E5M2;
    let module = UP.trim_end_matches("weight");
    for (draft, cause) in [
        (declaring(rotated), "transform_config"),
        (declaring(compressed(by_group)), "compressed-tensors"),
        (
            declaring(json!({"quant_method": "modelopt", "quant_algo": "MXFP8"})),
            "MXFP8",
        ),
        (in_e5m2, "F8_E5M2"),
        (
            sound().with_shapes(module, &[("pre_quant_scale", &[64])]),
            "pre_quant_scale",
        ),
        (sound().with_shapes("", &[(UP, &[96, 64])]), UP_SCALE),
    ] {
        run(&target(), &draft, "test")
            .says("behaviour::cannot-run")
            .says(cause)
            .exits(3);
    }
    let only_declared = target().set("quantization_config", Spelling::by_block().settings);
    run(&only_declared, &eagle3(), "test")
        .says("has no quantised weights")
        .exits(3);
}

#[test]
fn an_engine_must_build_each_projection_as_it_is_stored() {
    let module = UP.trim_end_matches(".weight");
    let with = |model: Model, key: &str, value: Value| {
        let mut settings = Spelling::by_block().settings;
        settings[key] = value;
        model.set("quantization_config", settings)
    };
    let listing = |model| with(model, "ignored_layers", json!([module]));
    let unpacked = || {
        in_fp8(&target())
            .without(UP_SCALE)
            .with_tensor(UP, target().tensors[UP].clone())
    };
    for engine in ["vllm@0.35.0", "sglang@1.0.1"] {
        let check = |model: Model| run(&model, &eagle3(), &format!("check --engine {engine}"));
        for sound in [in_fp8(&target()), listing(unpacked())] {
            assert!(!check(sound).stdout.contains("engine::quantisation"));
        }
        for (model, fault) in [
            (listing(in_fp8(&target())), "says to leave them unquantised"),
            (unpacked(), "does not cover them"),
            (
                with(in_fp8(&target()), "activation_scheme", json!("static")),
                "no `input_scale`",
            ),
        ] {
            check(model)
                .says("engine::quantisation")
                .says(fault)
                .exits(1);
        }
    }
}
