//! The program on a GPU, for which the driver in `tests/cuda` stands in.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::probe::as_transcripts;
use crate::streaming::fixture;
use crate::support::gptq::in_gptq;
use crate::support::stand_in::{self, KERNELS};
use crate::support::tiny::{VOCAB, eagle3, target};
use crate::support::{PAIR_FILE, Project, Run};

const GENERATE: &str = "generate --max-new-tokens 6 --prompts few.jsonl";
const COUNTS: (&str, &str) = ("STAND_IN_COUNTS", "counts.json");

fn project() -> Option<Project> {
    let project = Project::with_draft(&eagle3());
    project.write(
        "few.jsonl",
        "{\"input_ids\": [256, 70, 9]}\n{\"input_ids\": [256, 33]}\n",
    );
    stand_in::is_supported().then_some(project)
}

/// A model on the hub with its own MTP layer, whose trial is short.
fn trained() -> Option<Project> {
    let project = Project::empty();
    let commit = project.hub.publish("acme/mimo", &fixture("trained/mimo"));
    project.copy("fixtures/families/trained/prompts.jsonl", "prompts.jsonl");
    let writer =
        project.json("generate --target acme/mimo --prompts prompts.jsonl --max-new-tokens 10");
    project.write("pairs/p/texts.jsonl", as_transcripts(&writer.exits(0)));
    project.remove("hf");
    let target = format!("[target]\nrepo = 'acme/mimo'\nrevision = '{commit}'");
    let test = "[test]\nprompts = 'texts.jsonl'\nmax_new_tokens = 10";
    project.write(PAIR_FILE, format!("{target}\n{test}\n"));
    stand_in::is_supported().then_some(project)
}

fn counts(project: &Project) -> Value {
    serde_json::from_str(&project.read(COUNTS.1)).unwrap()
}

#[track_caller]
fn assert_no_verdict(run: Run, cause: &str) {
    let run = run.exits(4).says(cause).says("says nothing about the pair");
    let findings = run.report["findings"].as_array().unwrap();
    assert!(
        run.report.get("verdict").is_none() && findings.is_empty(),
        "{}",
        run.stdout
    );
}

/// All that a trial measured, less where it ran.
fn measured(run: &Run) -> Value {
    let mut trial = run.pair()["trial"].clone();
    for key in ["device", "kernel", "card", "driver"] {
        trial.as_object_mut().unwrap().shift_remove(key);
    }
    trial
}

#[test]
fn a_trial_has_the_cpus_figures_and_its_record_names_the_card() {
    let Some(project) = trained() else { return };
    let on_the_cpu = project.json("test").exits(0);
    let run = project.on_a_gpu("lock", &[]).exits(0);
    assert_eq!(measured(&run), measured(&on_the_cpu));
    let trial = &project.record(1)["trial"];
    assert_eq!(trial["device"], "cuda");
    assert_eq!(trial["card"], "stand-in GPU (sm_90)");
    assert!(trial["driver"].as_str().unwrap().ends_with("CUDA 12.4"));
}

#[test]
fn packed_weights_and_a_card_with_no_memory_pool_give_the_cpus_tokens() {
    let Some(project) = project() else { return };
    project.save("target", &in_gptq(&target()));
    project.save("draft", &in_gptq(&eagle3()));
    let command = format!("{GENERATE} --target target --draft draft --temperature 0.9 --seed 3");
    let [ours, theirs] = [
        project.json(&command),
        project.on_a_gpu(
            &format!("{command} --device cuda"),
            &[("STAND_IN_MEMORY_POOLS", "0")],
        ),
    ]
    .map(|run| run.exits(0).results("output_ids"));
    assert_eq!(ours, theirs);
}

#[test]
fn logits_stay_on_the_card_and_a_layer_takes_fifteen_launches() {
    let Some(project) = project() else { return };
    let cost = |flags: &str, tokens: usize| {
        let command = format!("generate --prompts few.jsonl {flags} --max-new-tokens {tokens}");
        project.on_a_gpu(&command, &[COUNTS]).exits(0);
        let counts = counts(&project);
        let launches = counts["launches"].as_object().unwrap().values();
        let launches: u64 = launches.flat_map(Value::as_u64).sum();
        [launches, counts["bytes_to_host"].as_u64().unwrap()]
    };
    // Each of the two prompts has four more tokens.
    let per_token = |flags| {
        let [few, more] = [2, 6].map(|tokens| cost(flags, tokens));
        [0, 1].map(|at| (more[at] - few[at]) / 8)
    };
    // Eight layers, the final norm, the head and the choice of its best.
    assert_eq!(per_token("--no-draft"), [8 * 15 + 3, 12]);
    let one_row_of_logits = 4 * VOCAB as u64;
    for flags in ["--steps 3", "--temperature 0.7 --top-p 0.9"] {
        assert!((1..one_row_of_logits / 4).contains(&per_token(flags)[1]));
    }
}

#[test]
fn a_streamed_probe_has_the_cpus_figures() {
    let Some(project) = trained() else { return };
    let probe = "test --probe";
    let run = project.on_a_gpu(&format!("{probe} --device cuda"), &[]);
    let run = run.exits(0);
    assert_eq!(run.pair()["trial"]["probe"]["streamed"], true);
    assert_eq!(measured(&run), measured(&project.json(probe)));
}

/// The bytes that a run says it needs.
fn needed(run: &Run, what: &str) -> f64 {
    let all = format!("{}{}", run.stderr, run.stdout);
    let (_, figure) = all.split_once(&format!("{what} needs about ")).unwrap();
    figure.split_once(" MiB").unwrap().0.parse::<f64>().unwrap() * f64::from(1 << 20)
}

#[test]
fn a_target_larger_than_the_card_is_probed_on_it_and_a_full_card_gives_way_to_the_cpu() {
    let Some(project) = trained() else { return };
    let with_memory = |device: &str, bytes: f64| {
        let command = format!("test --device {device}");
        project.on_a_gpu(
            &command,
            &[("STAND_IN_MEMORY", &(bytes as u64).to_string())],
        )
    };
    let full = with_memory("cuda", 5e7);
    let [to_generate, to_probe] = ["generation", "this run"].map(|what| needed(&full, what));
    assert_no_verdict(full.says("with `--server`"), "is available on the GPU");

    let between = (to_generate + to_probe) / 2.0;
    for device in ["cuda", "auto"] {
        let probed = with_memory(device, between).exits(0);
        let trial = &probed.pair()["trial"];
        let reason = trial["probe"]["reason"].as_str().unwrap();
        assert!(reason.contains("does not fit on the GPU") && reason.contains("several GPUs"));
        assert_eq!(trial["device"], "cuda");
    }

    let run = with_memory("auto", 5e7).exits(0);
    let run = run.says("running on the CPU, since this run needs about");
    let trial = &run.pair()["trial"];
    assert!(trial["device"] == "cpu" && trial["probe"].is_null());
}

#[test]
fn a_card_that_cannot_be_used_is_no_verdict_and_by_default_gives_way_to_the_cpu() {
    let Some(project) = trained() else { return };
    for (setting, cause) in [
        (("STAND_IN_CARDS", "0"), "the driver sees no GPU"),
        (("STAND_IN_CAPABILITY", "75"), "compute capability 7.5"),
        (("STAND_IN_DRIVER", "11080"), "the driver is for CUDA 11.8"),
        (("STAND_IN_MEMORY", "0"), "out of memory"),
        (("STAND_IN_REAL_MEMORY", "9000"), "out of memory"),
        (("STAND_IN_FAILING_CALL", "90"), "CUDA_ERROR_LAUNCH_FAILED"),
    ] {
        let run = project.on_a_gpu("test --device cuda", &[setting]);
        assert_no_verdict(run, cause);
        let run = project.on_a_gpu("test", &[setting]);
        assert_eq!(run.pair()["trial"]["device"], "cpu");
        // To have no card is usual, and needs no word.
        let is_said = run.stderr.contains("running on the CPU") && run.stderr.contains(cause);
        assert_eq!(is_said, setting.0 != "STAND_IN_CARDS", "{}", run.stderr);
    }
}

#[test]
fn a_driver_that_lacks_a_function_is_no_panic() {
    let Some(project) = project() else { return };
    stand_in::build(
        &project.path("driver"),
        Path::new(KERNELS),
        &["-O0", "-DcuMemcpyDtoHAsync_v2=renamed"],
    );
    let command = format!("{GENERATE} --device cuda");
    let run = project.on_a_gpu(&command, &[("LD_LIBRARY_PATH", "driver")]);
    assert!(!run.stderr.contains("panicked"), "{}", run.stderr);
    assert_no_verdict(run, "cuMemcpyDtoHAsync_v2");
}

#[test]
fn a_call_that_fails_anywhere_in_a_run_is_no_verdict_and_writes_nothing() {
    let Some(project) = trained() else { return };
    let lock = "lock --device cuda";
    project.on_a_gpu("test", &[COUNTS]).exits(0);
    let calls = counts(&project)["calls"].as_u64().unwrap();
    for percent in [3, 10, 30, 60, 99] {
        let call = (calls * percent / 100).to_string();
        let run = project.on_a_gpu(lock, &[("STAND_IN_FAILING_CALL", &call)]);
        assert_no_verdict(run, "the GPU failed in");
    }
    assert!(project.list("pairs/p/records").is_empty());
}

#[test]
fn memory_that_another_process_takes_during_a_run_is_no_verdict() {
    let Some(project) = project() else { return };
    let run = project.on_a_gpu("test --device cuda", &[("STAND_IN_REAL_MEMORY", "800000")]);
    assert_no_verdict(run.says("free the GPU's memory"), "allocating memory");
}

#[test]
fn only_a_run_that_may_use_the_card_loads_the_driver() {
    let Some(project) = project() else { return };
    for command in [
        "check",
        "lock --static",
        &format!("{GENERATE} --device cpu"),
    ] {
        project.on_a_gpu(command, &[COUNTS]).exits(0);
        assert!(!project.path(COUNTS.1).exists(), "{command}");
    }
    project.on_a_gpu(GENERATE, &[COUNTS]).exits(0);
    assert!(project.path(COUNTS.1).exists());
}

#[test]
fn a_benchmark_says_when_a_pass_has_too_many_rows_to_predict_an_engine() {
    let Some(project) = project() else { return };
    let has_the_note = |run: Run| run.exits(0).stdout.contains("behaviour::gpu-timing");
    let bench = "bench --prompts few.jsonl --max-new-tokens 2 --repeats 1 --concurrency";
    assert!(!has_the_note(project.on_a_gpu(&format!("{bench} 2"), &[])));
    assert!(has_the_note(project.on_a_gpu(&format!("{bench} 3"), &[])));
    assert!(!has_the_note(project.json(&format!("{bench} 3"))));
}

/// A file, an expression or a call in it, what takes its place, and the self-test that must fail.
#[rustfmt::skip]
const PLANTED: &[[&str; 4]] = &[
    ["buffers.cu", "share.weight", "1.0f", "elementwise"],
    ["buffers.cu", "(b + r)", "b", "elementwise"],
    ["product.cu", "(float)quad.zero", "0.0f", "products"],
    ["product.cu", "head * matrix.head_step", "0", "products"],
    // A row alone is summed in another order.
    ["product.cu", "(own[at] + own[at + 1]) + (own[at + 2] + own[at + 3])",
        "(INPUTS > 1 ? (own[at] + own[at + 1]) + (own[at + 2] + own[at + 3]) : own[at] + own[at + 1] + own[at + 2] + own[at + 3])",
        "products"],
    ["heads.cu", "direction * angles[at.row][pairs + pair]", "angles[at.row][pairs + pair]", "RoPE"],
    ["heads.cu", "scale[0][at]", "1.0f", "norms"],
    ["attention.cu", "visible.first + place", "place + 1", "attention"],
    ["attention.cu", "expf(own[size] - peak)", "1.0f", "attention"],
    ["recurrence.cu", "visit.restarts", "number == 0", "recurrences"],
    ["recurrence.cu", "decay * sum", "sum", "recurrences"],
    ["recurrence.cu", "__syncthreads()", "(void)0", "recurrences"],
    ["tree.cu", "cached + depth", "cached", "trees"],
    ["tree.cu", "expf(logits[token] - peak) / total", "expf(logits[token] - peak)", "trees"],
    ["tree.cu", "(u32)depth < steps", "(u32)depth + 1 < steps", "trees"],
    ["tree.cu", "passed > accepting", "passed <= accepting", "trees"],
    ["tree.cu", "paths[own.path_at + depth]", "depth", "trees"],
];

#[test]
fn a_fault_planted_in_a_kernel_is_found() {
    let Some(project) = project() else { return };
    for file in fs::read_dir(KERNELS).unwrap().flatten() {
        let name = file.file_name().into_string().unwrap();
        let mut source = fs::read_to_string(file.path()).unwrap();
        for (number, [_, sound, faulty, _]) in (1..).zip(PLANTED).filter(|(_, own)| own[0] == name)
        {
            assert!(source.contains(sound), "{sound}");
            source = source.replacen(
                sound,
                &format!("(planted == {number} ? {faulty} : {sound})"),
                1,
            );
        }
        if name == "all.cu" {
            source.insert_str(0, "static int planted = atoi(getenv(\"PLANTED\"));\n");
        }
        project.write(&format!("driver/{name}"), source);
    }
    let folder = project.path("driver");
    stand_in::build(&folder, &folder, &["-O1"]);
    let with_fault = |number: usize| {
        let settings = [
            ("LD_LIBRARY_PATH", "driver"),
            ("PLANTED", &number.to_string()),
        ];
        project.on_a_gpu(&format!("{GENERATE} --device cuda"), &settings)
    };
    with_fault(0).exits(0);
    for (number, [.., found_in]) in (1..).zip(PLANTED) {
        assert_no_verdict(with_fault(number).says("self-test"), found_in);
    }
}

#[test]
fn a_fault_planted_in_a_launch_or_in_a_buffers_size_is_found() {
    let Some(project) = project() else { return };
    let command = format!("{GENERATE} --device cuda");
    for argument in [
        "copy:1",
        "product_bf16_8:2",
        "rms_norm:4",
        "rope:5",
        "recur:5",
        "top_k:1",
    ] {
        let run = project.on_a_gpu(&command, &[("STAND_IN_WRONG_ARGUMENT", argument)]);
        assert_no_verdict(run, "self-test");
    }
    project.on_a_gpu(&command, &[COUNTS]).exits(0);
    let late = (counts(&project)["calls"].as_u64().unwrap() - 1000).to_string();
    let run = project.on_a_gpu(&command, &[("STAND_IN_SHORT_FROM", &late)]);
    assert_no_verdict(run, "CUDA_ERROR_ILLEGAL_ADDRESS");
}
