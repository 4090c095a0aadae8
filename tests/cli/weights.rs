//! `test` examines every weight that the engine would load, whether or not a prompt meets it.

use crate::probe::with_transcripts;
use crate::support::model::Model;
use crate::support::tiny::{VOCAB, WIDTH, eagle3, standalone, target};
use crate::support::{Project, Run};

const IN_FLOAT16: &str =
    "[engine]\nname = \"vllm\"\nversion = \"0.35.0\"\nargs = [\"--dtype\", \"half\"]";

fn tested(target: &Model, draft: &Model, tables: &str, flags: &str) -> Run {
    let project = match flags {
        "--probe" => with_transcripts(target, draft),
        _ => Project::with_pair(target, draft),
    };
    project.add_to_pair_file(tables);
    project.json(&format!("test --max-new-tokens 24 {flags}"))
}

fn scaled(model: Model, name: &str, power: i32) -> Model {
    model.changing(name, |values| {
        values.iter_mut().for_each(|v| *v *= 2f32.powi(power))
    })
}

#[test]
fn one_value_that_is_no_number_fails_though_no_prompt_has_its_token() {
    let spoilt = |value: f32| move |values: &mut Vec<f32>| values[(VOCAB - 1) * WIDTH + 5] = value;
    let embedding = "model.embed_tokens.weight";
    for flags in ["", "--probe"] {
        tested(
            &target().changing(embedding, spoilt(f32::INFINITY)),
            &eagle3(),
            "",
            flags,
        )
        .fails_with("behaviour::not-finite", &["target's", embedding, "row 319"]);
    }
    tested(
        &target(),
        &standalone().changing(embedding, spoilt(f32::NAN)),
        "",
        "",
    )
    .fails_with("behaviour::not-finite", &["draft's", embedding]);
    tested(
        &target().changing(embedding, spoilt(3e30)),
        &eagle3(),
        "",
        "",
    )
    .fails_with("behaviour::damaged-weights", &[embedding, "3.0e30"]);
}

#[test]
fn zeros_where_training_leaves_none_fail_and_are_named() {
    type Damage = fn(&mut Vec<f32>);
    let cases: [(&str, Damage, &str); 4] = [
        ("mlp.up_proj", |w| w.fill(0.0), "is all zero"),
        (
            "self_attn.k_proj",
            |w| w[70..120].fill(0.0),
            "a stretch of zeros in row",
        ),
        (
            "mlp.gate_proj",
            |w| w[..48 * WIDTH].fill(0.0),
            "48 of its 96 rows",
        ),
        // What is left when one of two tensor-parallel ranks was not gathered.
        (
            "self_attn.o_proj",
            |w| w.chunks_mut(WIDTH).for_each(|row| row[32..].fill(0.0)),
            "32 of its 64 columns",
        ),
    ];
    for (module, damage, words) in cases {
        let name = format!("midlayer.{module}.weight");
        tested(&target(), &eagle3().changing(&name, damage), "", "")
            .fails_with("behaviour::damaged-weights", &[&name, words]);
        let name = format!("model.layers.6.{module}.weight");
        tested(&target().changing(&name, damage), &eagle3(), "", "--probe")
            .fails_with("behaviour::damaged-weights", &[&name, words]);
    }
}

#[test]
fn reserved_tokens_and_an_added_identity_layer_are_no_damage() {
    let reserved = target().changing("lm_head.weight", |w| w[256 * WIDTH..258 * WIDTH].fill(0.0));
    tested(&reserved, &eagle3(), "", "").finds(&[]).exits(0);

    let silent = |model: Model, name| {
        model.changing(&format!("model.layers.7.{name}.weight"), |w| w.fill(0.0))
    };
    let deepened = ["self_attn.o_proj", "mlp.down_proj"]
        .into_iter()
        .fold(target(), silent);
    tested(&deepened, &eagle3(), "", "")
        .finds(&["behaviour::zero-weights"])
        .exits(0);
}

#[test]
fn what_float16_cannot_hold_fails_only_where_it_is_served_in_float16() {
    // A power of two moves between two tensors, so float32 gives the same logits.
    let moved = |model, prefix: &str, power| {
        let larger = scaled(model, &format!("{prefix}.mlp.up_proj.weight"), power);
        scaled(larger, &format!("{prefix}.mlp.down_proj.weight"), -power)
    };
    let overflow = "behaviour::float16-overflow";
    let in_the_target = moved(target(), "model.layers.3", 16);
    let in_the_draft = moved(eagle3(), "midlayer", 16);
    tested(&in_the_target, &eagle3(), IN_FLOAT16, "--probe")
        .fails_with(overflow, &["target's", "layers.3", "activations"]);
    tested(&target(), &in_the_draft, IN_FLOAT16, "")
        .fails_with(overflow, &["draft's", "--dtype bfloat16"]);

    let in_bfloat16 = IN_FLOAT16.replace("half", "bfloat16");
    tested(&in_the_target, &in_the_draft, &in_bfloat16, "")
        .finds(&[])
        .exits(0);
    tested(&target(), &eagle3(), IN_FLOAT16, "")
        .finds(&[])
        .exits(0);
    let [target, draft] =
        [in_the_target, eagle3()].map(|model| model.set("torch_dtype", "float16"));
    tested(&target, &draft, "", "")
        .finds(&["engine::not-portable"])
        .exits(0);
}

#[test]
fn the_gate_holds_a_record_to_the_damage_that_it_accepted() {
    let pruned = eagle3().changing("midlayer.mlp.up_proj.weight", |w| w[..8 * WIDTH].fill(0.0));
    let project = Project::with_draft(&pruned);
    let before = project.read(crate::support::PAIR_FILE);
    project.json_without_writing("lock").exits(1);
    project
        .add_to_pair_file("[[allow]]\ncode = \"behaviour::damaged-weights\"\nreason = \"pruned\"");
    project.json("lock").exits(0);
    project.json("verify --deny-warnings").exits(0);
    project.write(crate::support::PAIR_FILE, before);
    project
        .json("verify")
        .fails_with("behaviour::damaged-weights", &["8 of its 96 rows"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_that_is_cut_short_during_a_run_is_a_failure_of_the_environment() {
    use std::process::Stdio;

    let project = Project::empty();
    project.save("target", &target());
    project.write("p.jsonl", "{\"input_ids\": [1, 2, 3]}\n".repeat(500));
    let mut command = project
        .command("generate --target ./target --no-draft --max-new-tokens 400 --prompts p.jsonl");
    let mut child = command
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let maps = format!("/proc/{}/maps", child.id());
    while !std::fs::read_to_string(&maps)
        .unwrap()
        .contains("target/model.safetensors")
    {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    project.write("target/model.safetensors", "");
    let output = child.wait_with_output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(4), "{said}");
    assert!(said.contains("a file of weights was cut short"), "{said}");
}
