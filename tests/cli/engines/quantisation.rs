//! Each engine's reading of a list of unquantised modules, and schemes that do not fit the weights.

use safetensors::Dtype;
use serde_json::{Value, json};

use super::{SGLANG, VLLM, args, assert_codes, check_with};
use crate::support::dialects::qwen3_5;
use crate::support::model::{Model, Tensor};
use crate::support::tiny::{eagle3, target};
use crate::support::{PAIR_FILE, Project};

/// The older releases of SGLang refuse a draft for this hybrid while that cache is on.
const NO_CACHE: &str = "args = ['--disable-radix-cache']\n";

fn with_own_mtp(scheme: &str, key: &str, entries: Value) -> Project {
    let settings = json!({"quant_method": scheme, key: entries});
    let project = Project::with_pair(&qwen3_5().set("quantization_config", settings), &eagle3());
    project.edit(PAIR_FILE, "[draft]\npath = \"../../draft\"", "");
    project
}

#[test]
fn a_skip_list_is_read_as_the_release_reads_it() {
    let modules = [
        "self_attn.qkv_proj",
        "self_attn.o_proj",
        "mlp.gate_up_proj",
        "mlp.down_proj",
    ];
    let whole: Vec<String> = modules
        .iter()
        .map(|m| format!("mtp.layers.0.{m}"))
        .chain(["mtp.fc".into()])
        .collect();
    let fp8 = ("fp8", "ignored_layers");
    let tensors = ("compressed-tensors", "ignore");
    let modelopt = ("modelopt", "exclude_modules");
    // Whether it spares the layer on vLLM, SGLang 1.0.1 and SGLang 0.5.10.
    for ((scheme, key), entries, spares) in [
        (fp8, json!(whole), [true, true, true]),
        (fp8, json!(["mtp.layers.0", "mtp.fc"]), [false, true, true]),
        (fp8, json!(["mt"]), [false, false, true]),
        (fp8, json!(["mtp.*"]), [false, false, false]),
        (("fp8", "ignore"), json!(whole), [false, false, false]),
        (tensors, json!([r"re:(?!model).*"]), [true, true, true]),
        (tensors, json!([r"re:(?!mtp).*"]), [false, false, false]),
        (tensors, json!(["mtp*"]), [false, false, false]),
        (tensors, json!(["mtp"]), [false, false, true]),
        (
            tensors,
            json!([&modules[..], &["fc"]].concat()),
            [false, true, true],
        ),
        (modelopt, json!(["mt?.*"]), [true, true, true]),
        (modelopt, json!(["mtp."]), [true, true, true]),
        (modelopt, json!(["mt"]), [true, false, true]),
        (modelopt, json!(["re:mtp.*"]), [false, false, false]),
    ] {
        let project = with_own_mtp(scheme, key, entries.clone());
        for (engine, spares) in [VLLM, SGLANG, "sglang@0.5.10"].into_iter().zip(spares) {
            let lines = if engine == VLLM { "" } else { NO_CACHE };
            let run = check_with(&project, engine, lines);
            assert_eq!(
                run.exit,
                Some((!spares).into()),
                "{entries}: {}",
                run.stdout
            );
        }
        project.json("check").finds(match spares {
            [true, true, _] => &[],
            [false, false, _] => &["tensors::unquantised"],
            _ => &["engine::not-portable"],
        });
    }
}

#[test]
fn sglangs_variable_adds_to_an_fp8_list_and_the_advice_fits_the_reading() {
    let project = with_own_mtp("fp8", "modules_to_not_convert", json!(["lm_head"]));
    let variable = "env.SGLANG_FP8_IGNORED_LAYERS = 'visual, mtp.layers.0'";
    let lines = format!("{NO_CACHE}{variable}");
    assert_codes(&check_with(&project, "sglang@0.5.10", &lines), "");
    assert_codes(
        &check_with(&project, "sglang@0.5.9", &lines),
        "quantisation",
    );
    check_with(&project, VLLM, variable).fails_with(
        "engine::quantisation",
        &["`modules_to_not_convert`, each by its whole name"],
    );
}

#[test]
fn a_scheme_that_is_declared_on_plain_weights_never_passes() {
    let declaring = |model: Model, scheme: &str| {
        model.set(
            "quantization_config",
            json!({"quant_method": scheme, "bits": 4}),
        )
    };
    let words = ["remove the `quantization_config`"];
    for scheme in ["gptq", "fp8"] {
        for project in [
            Project::with_draft(&declaring(eagle3(), scheme)),
            Project::with_pair(&declaring(target(), scheme), &eagle3()),
        ] {
            check_with(&project, "sglang@0.5.23", "").fails_with("engine::quantisation", &words);
            check_with(&project, VLLM, &args("--dtype float32"))
                .fails_with("engine::quantisation", &words);
            check_with(&project, VLLM, "").exits(if scheme == "fp8" { 1 } else { 3 });
        }
    }
    let cache_only =
        json!({"quant_method": "compressed-tensors", "kv_cache_scheme": {"num_bits": 8}});
    let project = Project::with_pair(&target().set("quantization_config", cache_only), &eagle3());
    check_with(&project, VLLM, "").finds(&[]);
}

#[test]
fn a_scheme_whose_storage_is_not_known_is_unproven() {
    let up = "model.layers.2.mlp.up_proj.";
    let stored = |parts: [&str; 2]| {
        let bytes = Tensor::filled(&[96, 64], 1.0).stored_as(Dtype::I8);
        let model = target().without(&format!("{up}weight"));
        model
            .with_tensor(&format!("{up}{}", parts[0]), bytes)
            .with_shapes(up, &[(parts[1], &[96])])
    };
    let named =
        |model: Model, scheme| model.set("quantization_config", json!({ "quant_method": scheme }));
    let torchao = named(stored(["_weight_qdata", "_weight_scale"]), "torchao");
    let modelslim =
        stored(["weight", "weight_offset"]).with_file("quant_model_description.json", "{}");
    let check = |target: &Model| Project::with_pair(target, &eagle3()).json("check");
    for target in [&torchao, &modelslim, &named(target(), "hexquant")] {
        check(target)
            .finds(&["checkpoint::unknown-quantisation"])
            .exits(3);
    }
    check(&named(stored(["weight", "weight_scale"]), "w8a8_int8"))
        .finds(&[])
        .exits(0);
    check(&torchao.without("model.layers.3.mlp.up_proj.weight"))
        .fails_with("tensors::missing", &["layers.3"]);
}
