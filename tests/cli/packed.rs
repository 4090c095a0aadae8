//! Pairs in GPTQ, sound and damaged. The formats' own tests have every other packing.

use safetensors::Dtype;
use serde_json::{Value, json};

use crate::support::gptq::{GROUP, in_gptq, rounded};
use crate::support::model::{Model, Tensor};
use crate::support::tiny::{eagle3, standalone, target};
use crate::support::{Project, Run};

const UP: &str = "model.layers.1.mlp.up_proj";

fn run(target: &Model, draft: &Model, command: &str) -> Run {
    Project::with_pair(target, draft).json(command)
}

fn with_setting(mut model: Model, key: &str, value: impl Into<Value>) -> Model {
    model.config["quantization_config"][key] = value.into();
    model
}

#[test]
fn a_packed_target_and_draft_give_the_tokens_of_the_same_weights_in_bf16() {
    for draft in [eagle3(), standalone()] {
        let [ours, theirs] = [in_gptq, rounded].map(|stored| {
            let run = run(
                &stored(&target()),
                &stored(&draft),
                "generate --max-new-tokens 8",
            );
            let run = run.exits(0);
            (run.results("output_ids"), run.results("accepted"))
        });
        assert_eq!(ours, theirs);
    }
}

#[test]
fn a_packed_pair_is_tried_with_its_controls_and_told_what_was_not_quantised() {
    let project = Project::with_pair(&in_gptq(&target()), &in_gptq(&eagle3()));
    // Neither engine builds every module of such a head as it is stored.
    let run = project.run("test --max-new-tokens 24").exits(3);
    assert!(!run.stdout.contains("behaviour::"), "{}", run.stdout);
    run.says("tensors::unquantised")
        .says("INT4, BF16 weights")
        .says("were not quantised")
        .says("wrong-method, wrong-width, plain-model-as-head, broken-token-map");
}

#[test]
fn codes_scales_and_zero_points_are_held_to_the_config() {
    let sound = in_gptq(&target());
    let check = |target: Model| run(&target, &eagle3(), "check");
    let part = |end| format!("{UP}.{end}");
    check(sound.clone()).exits(0);
    check(with_setting(sound.clone(), "group_size", 2 * GROUP))
        .fails_with("tensors::shape", &["scales", "its config calls for"]);
    check(sound.clone().set("intermediate_size", 128))
        .fails_with("tensors::shape", &["[96, 64]", "`intermediate_size`"]);
    for end in ["scales", "qzeros"] {
        check(sound.clone().without(&part(end))).fails_with("tensors::dtype", &[&part(end)]);
    }
    let zeros = Tensor::filled(&[4, 96], 0.0).stored_as(Dtype::I32);
    check(sound.with_tensor(&part("qzeros"), zeros))
        .fails_with("tensors::shape", &["zero points", "[4, 12]"]);

    let mut narrow = eagle3();
    narrow
        .tensors
        .insert("fc.weight".into(), Tensor::filled(&[64, 128], 0.5));
    run(&target(), &in_gptq(&narrow), "check").fails_with("interface::tap-count", &["[64, 128]"]);
}

#[test]
fn damage_is_found_among_packed_weights() {
    let test = |end: &str, change: fn(&mut Vec<f32>)| {
        // Real scales are all different.
        let sound = in_gptq(&target()).changing(&format!("{UP}.scales"), |all| all[0] *= 1.25);
        let damaged = sound.changing(&format!("{UP}.{end}"), change);
        run(&damaged, &eagle3(), "test --max-new-tokens 24")
    };
    test("scales", |scales| scales[7] = f32::NAN)
        .fails_with("behaviour::not-finite", &[UP, "row 7"]);
    for run in [
        test("scales", |scales| scales[7] = 5e3).says("may be inverted"),
        test("scales", |scales| scales.fill(0.0)).says("is all zero"),
        test("qweight", |bytes| bytes.fill(0.0)).says("a stretch of zeros"),
    ] {
        run.says("behaviour::damaged-weights").exits(1);
    }
    test("g_idx", |groups| groups[0] = 99.0)
        .says("g_idx")
        .exits(3);
}

#[test]
fn a_packing_that_is_not_read_is_named() {
    for (key, value, cause) in [
        ("bits", json!(3), "3 bits"),
        ("group_size", json!(0), "`group_size`"),
        ("checkpoint_format", json!("marlin"), "marlin"),
        ("dynamic", json!({"+:.*up_proj": {"bits": 2}}), "2 bits"),
        ("rotation", json!("hadamard"), "rotation"),
    ] {
        let draft = with_setting(in_gptq(&standalone()), key, value);
        run(&target(), &draft, "test")
            .says("behaviour::cannot-run")
            .says(cause)
            .exits(3);
    }
}
