//! Quantised copies of the tiny models, and what is said of them.

use regex::Regex;
use safetensors::Dtype;
use serde_json::{Value, json};

use crate::support::model::{Model, Tensor};
use crate::support::tiny::{WIDTH, eagle3, target};
use crate::support::{PAIR_FILE, Project, dialects};

pub const SOUND: &str = "";
pub const FLOAT: &str = "builds them unquantised";
pub const MISSED: &str = "does not cover them";
pub const FORCED: &str = "whatever";
pub const DOUBT: &str = "unproven";

const CODES: [&str; 3] = [
    "engine::quantisation",
    "tensors::unquantised",
    "checkpoint::unknown-quantisation",
];

pub const FP8: Dtype = Dtype::F8_E4M3;
pub const PACKED: Dtype = Dtype::U8;
/// The projections of attention and of the MLPs.
pub const LAYERS: &str = r".*\.(self_attn|mlp|mixer)\..*_proj.*";

/// With these settings, and with the modules that `pattern` matches stored as `dtype`.
pub fn quantised(model: Model, settings: Value, dtype: Dtype, pattern: &str) -> Model {
    let pattern = Regex::new(&format!(r"^({pattern})\.weight$")).unwrap();
    let mut copy = model.clone().set("quantization_config", settings);
    for (name, tensor) in model.tensors {
        if tensor.shape.len() == 2 && pattern.is_match(&name) {
            let codes = Tensor::filled(&tensor.shape, 56.0).stored_as(dtype);
            copy = copy
                .with_tensor(&name, codes)
                .with_tensor(&format!("{name}_scale"), Tensor::filled(&[1], 1.0));
        }
    }
    copy
}

/// With these settings, and every weight as it was.
pub fn declaring(model: Model, settings: Value) -> Model {
    model.set("quantization_config", settings)
}

pub fn fp8(skipped: &[&str]) -> Value {
    json!({"quant_method": "fp8", "ignored_layers": skipped})
}

pub fn modelopt(algorithm: &str, skipped: &[&str]) -> Value {
    json!({"quant_method": "modelopt", "quant_algo": algorithm, "exclude_modules": skipped})
}

pub fn mixed(modules: &[&str]) -> Value {
    let layers = modules
        .iter()
        .map(|name| (*name, json!({"quant_algo": "NVFP4"})));
    let mut settings = modelopt("MIXED_PRECISION", &[]);
    settings["quantized_layers"] = Value::from_iter(layers);
    settings
}

pub fn compressed(target: &str, skipped: &[&str]) -> Value {
    let group = json!({"targets": [target], "weights": {"num_bits": 4, "type": "int"}});
    json!({"quant_method": "compressed-tensors", "config_groups": {"0": group}, "ignore": skipped})
}

pub fn quark(skipped: &[&str]) -> Value {
    json!({"quant_method": "quark", "exclude": skipped})
}

pub fn awq(skipped: &[&str]) -> Value {
    json!({"quant_method": "awq", "modules_to_not_convert": skipped})
}

pub fn gptq(dynamic: Value) -> Value {
    json!({"quant_method": "gptq", "dynamic": dynamic})
}

/// Qwen3.5, whose MTP layer has a router and a routed expert.
pub fn qwen_moe() -> Model {
    let shapes: [(&str, &[usize]); 2] = [
        ("gate.weight", &[2, WIDTH]),
        ("experts.0.down_proj.weight", &[WIDTH, 8]),
    ];
    dialects::qwen3_5().with_shapes("mtp.layers.0.mlp.", &shapes)
}

pub fn qwen3_next() -> Model {
    Model::fixture("families/trained/qwen3-next")
}

/// A target that drafts with its own MTP layer.
pub fn alone(target: Model) -> Project {
    let project = Project::with_pair(&target, &eagle3());
    project.edit(PAIR_FILE, "[draft]\npath = \"../../draft\"", "");
    project
}

pub fn head(draft: Model) -> Project {
    Project::with_pair(&target(), &draft)
}

/// On each release, what is said of quantisation holds these words, or nothing is said.
#[track_caller]
pub fn says(project: &Project, expected: &[(&str, &str)]) {
    says_with(project, "", expected);
}

/// The same with more lines under `[engine]`.
#[track_caller]
pub fn says_with(project: &Project, lines: &str, expected: &[(&str, &str)]) {
    for (release, words) in expected {
        let run = crate::engines::check_with(project, release, lines);
        let findings = run.report["findings"].as_array().unwrap().iter();
        let found = findings.filter(|f| CODES.iter().any(|code| f["code"] == *code));
        let said = found.map(|f| format!("{} {} {}", f["severity"], f["message"], f["help"]));
        let said = String::from_iter(said);
        let is_right = match *words {
            SOUND => said.is_empty(),
            DOUBT => said.contains("\"unproven\"") && !said.contains("\"error\""),
            _ => said.contains(words) && said.starts_with("\"error\""),
        };
        let was_judged = run.pair()["effective"].is_object();
        assert!(
            is_right && was_judged,
            "{release}, `{words}`: {said}\n{}",
            run.stdout
        );
    }
}
