//! Small trained targets with their own MTP layers: sound, and with the faults that exports have.

mod deepseek_v4;
mod fix;
mod latent;

use serde_json::{Value, json};

use crate::support::model::{Model, Tensor};
use crate::support::{PAIR_FILE, Project, Run, column, repository_path, tiny};

const TRAINED: &str = "fixtures/families/trained";
const HIDDEN: usize = 64;
const BRIEFLY: &str = "--prompts prompts.jsonl --max-new-tokens 24";

/// A family's checkpoint, and the names in its MTP layer.
struct Family {
    name: &'static str,
    prefix: &'static str,
    projection: &'static str,
    /// Of the embedding, of the hidden state, and the last.
    norms: [&'static str; 3],
    /// What a wrong export adds to a norm's weights.
    offset: f32,
}

const QWEN3_5: Family = Family {
    name: "qwen3.5",
    prefix: "mtp.",
    projection: "mtp.fc.weight",
    norms: [
        "mtp.pre_fc_norm_embedding.weight",
        "mtp.pre_fc_norm_hidden.weight",
        "mtp.norm.weight",
    ],
    offset: 1.0,
};
const QWEN3_NEXT: Family = Family {
    name: "qwen3-next",
    ..QWEN3_5
};
const MIMO: Family = Family {
    name: "mimo",
    prefix: "model.mtp_layers.0.",
    projection: "model.mtp_layers.0.input_proj.weight",
    norms: [
        "model.mtp_layers.0.token_layernorm.weight",
        "model.mtp_layers.0.hidden_layernorm.weight",
        "model.mtp_layers.0.final_layernorm.weight",
    ],
    offset: -1.0,
};
const NEMOTRON_3: Family = Family {
    name: "nemotron-3",
    prefix: "mtp.",
    projection: "mtp.layers.0.eh_proj.weight",
    norms: [
        "mtp.layers.0.enorm.weight",
        "mtp.layers.0.hnorm.weight",
        "mtp.layers.1.final_layernorm.weight",
    ],
    offset: -1.0,
};

fn read(file: &str) -> String {
    std::fs::read_to_string(repository_path(&format!("{TRAINED}/{file}"))).unwrap()
}

impl Family {
    fn model(&self) -> Model {
        Model::fixture(&format!("families/trained/{}", self.name))
    }

    /// The pair `p`, which names `model` and no more, and prompts with the target's answers.
    fn project(&self, model: &Model) -> Project {
        let project = Project::empty();
        project.save("target", model);
        project.write(PAIR_FILE, "[target]\npath = \"../../target\"\n");
        let expected: Value = serde_json::from_str(&read(&format!("{}.json", self.name))).unwrap();
        let answered = |(number, line): (usize, &str)| {
            let mut prompt: Value = serde_json::from_str(line).unwrap();
            prompt["output_ids"] = expected["output_ids"][number].clone();
            format!("{prompt}\n")
        };
        project.write(
            "prompts.jsonl",
            String::from_iter(read("prompts.jsonl").lines().enumerate().map(answered)),
        );
        project
    }

    fn test(&self, model: &Model, flags: &str) -> Run {
        self.project(model).json(&format!("test {BRIEFLY} {flags}"))
    }

    fn with_halves_swapped(&self, model: Model) -> Model {
        model.changing(self.projection, |rows| {
            rows.chunks_mut(2 * HIDDEN)
                .for_each(|row| row.rotate_left(HIDDEN))
        })
    }

    fn with_norms_offset(&self, names: &[&str]) -> Model {
        names.iter().fold(self.model(), |model, name| {
            model.changing(name, |scale| {
                scale.iter_mut().for_each(|value| *value += self.offset)
            })
        })
    }

    /// As if the layer had been trained on the state before the target's final norm: its own norm
    /// takes over that one's scale, which is `centre` plus the weight.
    fn reading_the_unnormed_state(&self, final_norm: &str, centre: f32) -> Model {
        let model = self.model();
        let theirs = model.tensors[final_norm].values.clone();
        model.changing(self.norms[1], |ours| {
            for (ours, theirs) in ours.iter_mut().zip(theirs) {
                *ours = (*ours + centre) * (theirs + centre) - centre;
            }
        })
    }
}

/// The tiny target as a MiMo. Its next token mostly follows from the last, so the layer need only
/// pass the embedding on.
fn with_a_layer_that_reads_only_tokens() -> Model {
    let layer = MIMO.prefix.trim_end_matches('.');
    let is_copied = |cell: usize| cell % (2 * HIDDEN) == HIDDEN + cell / (2 * HIDDEN);
    let projection = (0..).map(|cell| if is_copied(cell) { 1.0 } else { 1e-4 });
    let mut model = tiny::with_layer(tiny::target(), layer, HIDDEN, 2, 70)
        .of_class("MiMoForCausalLM")
        .set("model_type", "mimo")
        .set("num_nextn_predict_layers", 1)
        .with_tensor(
            MIMO.projection,
            Tensor::new(&[HIDDEN, 2 * HIDDEN], projection),
        );
    for norm in MIMO.norms {
        model = model.with_tensor(norm, Tensor::filled(&[HIDDEN], 1.0));
    }
    for (name, weight) in model.tensors.clone() {
        if ["q", "k", "v"]
            .iter()
            .any(|of| name.ends_with(&format!("{of}_proj.weight")))
        {
            let bias = Tensor::filled(&weight.shape[..1], 0.0);
            model = model.with_tensor(&name.replace("weight", "bias"), bias);
        }
    }
    model
}

fn diagnosis(run: &Run) -> &Value {
    &run.pair()["trial"]["diagnosis"]
}

fn acceptance(run: &Run) -> f64 {
    run.mode()["acceptance_length"]["mean"].as_f64().unwrap()
}

#[test]
fn a_sound_layer_passes_on_any_prompts_with_no_method_named() {
    for family in [QWEN3_5, QWEN3_NEXT, MIMO] {
        let project = family.project(&family.model());
        for seed in 0..3 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut prompt =
                |_| json!({"input_ids": Vec::from_iter((0..8).map(|_| rng.u32(..96)))});
            project.write(
                "prompts.jsonl",
                String::from_iter((0..12).map(|n| format!("{}\n", prompt(n)))),
            );
            let run = project.json(&format!("test {BRIEFLY}")).exits(0);
            assert_eq!(run.pair()["method"], "NEXTN");
            assert_eq!(
                column(&run.mode()["controls"], "name"),
                ["wrong-positions", "scrambled-inputs"]
            );
            assert!(acceptance(&run) > 2.0, "{}", run.stdout);
        }
    }
}

#[test]
fn a_hybrid_passes_with_a_tree_in_batches_and_as_a_probe() {
    for family in [QWEN3_5, QWEN3_NEXT] {
        let run = family.test(
            &family.model(),
            "--steps 3 --topk 3 --draft-tokens 8 --batch-size 4",
        );
        let batched = &run.pair()["trial"]["modes"][1];
        assert_eq!(column(&batched["prompts"], "equals_plain"), vec![true; 20]);
        run.exits(0);
        let probed = family.test(&family.model(), "--probe").exits(0);
        assert!(probed.pair()["trial"]["probe"]["agreement"]["mean"].as_f64() > Some(0.75));
    }
}

#[test]
fn each_fault_of_an_export_fails_with_its_fix() {
    for family in [QWEN3_5, MIMO] {
        let [embedding, hidden, last] = family.norms;
        let sound = family.model();
        let exchanged = sound
            .clone()
            .with_tensor(embedding, sound.tensors[hidden].clone())
            .with_tensor(hidden, sound.tensors[embedding].clone());
        let names = sound.tensors.keys().map(String::as_str);
        let every_norm = Vec::from_iter(
            names.filter(|name| name.starts_with(family.prefix) && name.contains("norm")),
        );
        let offset = if family.offset > 0.0 {
            "1 subtracted from"
        } else {
            "1 added to"
        };
        let order = "the embedding and the hidden state in the other order";
        let of_inputs = family.with_norms_offset(&[embedding, hidden]);
        // A norm whose offset costs these small layers nothing cannot be named.
        for (model, change, tensors) in [
            (
                family.with_halves_swapped(family.model()),
                order,
                &[family.projection][..],
            ),
            (
                exchanged,
                "the two input norms exchanged",
                &[embedding, hidden],
            ),
            (family.with_norms_offset(&every_norm), offset, &family.norms),
            (of_inputs.clone(), offset, &[hidden]),
            (
                family.with_norms_offset(&[last]),
                &format!("{offset} the last norm"),
                &[last],
            ),
            (
                family.with_halves_swapped(of_inputs),
                &format!("{order} and {offset}"),
                &[family.projection, hidden],
            ),
        ] {
            let run = family.test(&model, "").exits(1).says("behaviour::mend");
            let fix = &diagnosis(&run)["mend"];
            let [named, help] = ["change", "help"].map(|key| fix[key].as_str().unwrap());
            let is_named = |tensor: &&str| help.contains(tensor.trim_end_matches(".weight"));
            assert!(
                named.starts_with(change) && tensors.iter().all(is_named),
                "{change}: {fix}"
            );
        }
    }
}

#[test]
fn a_fault_in_nemotrons_two_numbered_layers_fails_with_its_fix() {
    let family = NEMOTRON_3;
    let embedding = family.norms[0];
    for (model, change, tensor) in [
        (
            family.with_halves_swapped(family.model()),
            "in the other order",
            family.projection,
        ),
        (
            family.with_norms_offset(&[embedding]),
            "1 added to the embedding's norm",
            embedding,
        ),
    ] {
        let run = family.test(&model, "").exits(1).says("behaviour::mend");
        run.says(change).says(tensor.trim_end_matches(".weight"));
    }
}

#[test]
fn a_scrambled_projection_fails_and_is_told_no_fix() {
    let broken = QWEN3_NEXT.model().changing(QWEN3_NEXT.projection, |rows| {
        rows.rotate_left(7 * 2 * HIDDEN)
    });
    for flags in ["", "--probe"] {
        let run = QWEN3_NEXT.test(&broken, flags).exits(1);
        run.says("behaviour::like-control")
            .says("behaviour::no-mend");
    }
}

#[test]
fn a_layer_that_drafts_from_the_tokens_alone_passes_only_if_it_is_right_often() {
    // The hidden state's half of the projection is turned down to nothing.
    let deaf = QWEN3_5.model().changing(QWEN3_5.projection, |rows| {
        let halves = rows
            .chunks_mut(2 * HIDDEN)
            .flat_map(|row| &mut row[HIDDEN..]);
        halves.for_each(|value| *value *= 1e-3);
    });
    QWEN3_5
        .test(&deaf, "")
        .exits(1)
        .says("the control `wrong-positions`");

    let project = Project::empty();
    project.save("target", &with_a_layer_that_reads_only_tokens());
    project
        .json("test --target target")
        .passes_with("behaviour::unused-hidden-state");
}

#[test]
fn an_engines_own_wiring_is_a_warning_while_the_pair_works() {
    let on_sglang = MIMO.test(&MIMO.model(), "--engine sglang@1.0.1").exits(0);
    let on_vllm = MIMO.test(&MIMO.model(), "--engine vllm@0.35.0");
    let on_vllm = on_vllm
        .passes_with("behaviour::other-hidden-state")
        .says("serve it with SGLang");
    assert!(acceptance(&on_vllm) < acceptance(&on_sglang) - 0.2);
    assert!(
        diagnosis(&on_sglang)["wiring"].is_null() && diagnosis(&on_sglang)["one_engine"].is_null()
    );

    let anywhere = MIMO
        .test(&MIMO.model(), "")
        .passes_with("engine::not-portable");
    assert_eq!(
        anywhere
            .says("on vLLM this layer gets the state before")
            .mode(),
        on_sglang.mode()
    );
}

#[test]
fn with_no_engine_named_a_layer_gets_the_state_that_suits_it_if_some_engine_gives_that() {
    let for_vllm = MIMO.reading_the_unnormed_state("model.norm.weight", 0.0);
    let on_vllm = MIMO.test(&for_vllm, "--engine vllm@0.35.0").exits(0);
    let anywhere = MIMO.test(&for_vllm, "").passes_with("engine::not-portable");
    assert_eq!(anywhere.says("serve it with vLLM").mode(), on_vllm.mode());
    MIMO.test(&for_vllm, "--probe")
        .passes_with("engine::not-portable");

    let for_none = QWEN3_NEXT.reading_the_unnormed_state("model.norm.weight", 1.0);
    let run = QWEN3_NEXT
        .test(&for_none, "")
        .says("train the layer on that state");
    assert_eq!(
        diagnosis(&run)["wiring"]["change"],
        "the target's hidden state before its final norm"
    );
}

#[test]
fn an_mtp_pair_is_made_locked_verified_and_timed() {
    let project = QWEN3_5.project(&QWEN3_5.model());
    project.remove("pairs");
    project
        .run(&format!("init p --target target {BRIEFLY}"))
        .exits(0);
    project.edit(PAIR_FILE, "NEXTN", "MTP");
    for command in ["check", "lock", "verify", "verify --rerun"] {
        project.run(command).exits(0);
    }
    assert!(project.record(1)["trial"]["diagnosis"]["mend"].is_null());
    let briefly = "--max-prompts 3 --max-new-tokens 8 --repeats 1";
    let bench = project
        .json(&format!("bench --concurrency 2 {briefly}"))
        .exits(0);
    assert_eq!(
        bench.pair()["bench"]["levels"][0]["outputs"]["different"],
        0
    );
    let sweep = project
        .json(&format!("sweep --vary-topk 2 {briefly}"))
        .exits(0);
    assert_eq!(
        column(&sweep.pair()["sweep"]["rows"], "name"),
        ["plain", "3/1/4", "3/2/4"]
    );
}

#[test]
fn the_target_runs_alone_whatever_the_state_of_its_mtp_layer() {
    let generate = |model: &Model, flags| {
        let command =
            format!("generate --target target --prompts prompts.jsonl --max-new-tokens 4 {flags}");
        QWEN3_5.project(model).json(&command)
    };
    let sound = QWEN3_5.model();
    let expected = generate(&sound, "--method mtp")
        .exits(0)
        .results("output_ids");
    let misshapen = sound.tensors[QWEN3_5.norms[0]].clone();
    let bare = sound.clone().without_all(QWEN3_5.prefix);
    for model in [
        &bare,
        &sound.clone().without(QWEN3_5.projection),
        &sound.clone().with_tensor(QWEN3_5.projection, misshapen),
        &sound
            .clone()
            .changing(QWEN3_5.projection, |rows| rows.fill(f32::NAN)),
    ] {
        assert_eq!(
            generate(model, "--no-draft").exits(0).results("output_ids"),
            expected
        );
    }
    generate(&bare, "").exits(1).says("has no MTP layer");
}

#[test]
fn a_shipped_head_beside_tied_embeddings_is_used_only_by_engines_that_use_it() {
    let outputs = |is_tied: bool, engine: &str| {
        let project = MIMO.project(&MIMO.model().set("tie_word_embeddings", is_tied));
        let run = project.json(&format!("generate {BRIEFLY} {engine}"));
        json!(run.exits(0).results("output_ids"))
    };
    let with_its_own_head = outputs(false, "--engine vllm");
    assert_eq!(outputs(true, "--engine vllm@0.29.0"), with_its_own_head);
    assert_eq!(outputs(true, ""), with_its_own_head);
    let with_the_embedding = outputs(true, "--engine sglang");
    assert_ne!(with_the_embedding, with_its_own_head);
    assert_eq!(outputs(true, "--engine vllm@0.28.0"), with_the_embedding);
}

#[test]
fn a_sound_layer_passes_when_a_launch_line_names_it() {
    let project = QWEN3_5.project(&QWEN3_5.model());
    for line in [
        r#"vllm serve ./target --speculative-config '{"method":"mtp","num_speculative_tokens":2}'"#,
        "python -m sglang.launch_server --model-path ./target --speculative-algorithm NEXTN",
    ] {
        let mut command = project.command(&format!("test {BRIEFLY} --format json --command"));
        Run::of(command.arg(line)).exits(0);
    }
}

#[test]
fn norms_that_spoil_only_the_later_guesses_are_named() {
    for family in [QWEN3_5, QWEN3_NEXT] {
        let model = family.model();
        let names = model.tensors.keys().map(String::as_str);
        let in_the_layer = Vec::from_iter(
            names.filter(|name| name.starts_with("mtp.layers.") && name.contains("norm")),
        );
        let run = family.test(&family.with_norms_offset(&in_the_layer), "");
        run.says("1 subtracted from the decoder layer's norms")
            .exits(1);
    }
}
