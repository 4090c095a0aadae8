//! A probe of a hub target that is never downloaded, and the cache of its states.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::probe::with_transcripts;
use crate::support::hub::Quirk;
use crate::support::model::Model;
use crate::support::tiny::{self, TARGET, eagle3, target};
use crate::support::{Project, Run, repository_path};

const PROBE: &str = "test --probe --max-new-tokens 8";
const STATES: &str = "hf/hub/models--acme--tiny/.draftlock/states";
/// Of one of the tiny target's eight layers, which come last in its file.
const LAYER_BYTES: usize = 61_696;

/// The bytes of weight files that the hub has sent since it was last asked.
fn streamed_bytes(project: &Project) -> usize {
    let mut requests = project.hub.take_requests();
    requests.retain(|request| request.path.ends_with(".safetensors"));
    requests.iter().map(|request| request.bytes_sent).sum()
}

/// The trial of a probe that was streamed, less the mark of that.
fn streamed_trial(run: &Run) -> Value {
    let mut trial = run.pair()["trial"].clone();
    let mark = trial["probe"]
        .as_object_mut()
        .map(|own| own.remove("streamed"));
    assert_eq!(
        mark,
        Some(Some(json!(true))),
        "{}{}",
        run.stdout,
        run.stderr
    );
    trial
}

fn trial_from_a_folder(project: &Project, draft: &str) -> Value {
    project.save("local", &target());
    let flags = format!("{PROBE} --target local --draft {draft} --prompts pairs/p/texts.jsonl");
    project.json(&flags).pair()["trial"].clone()
}

/// A folder of `fixtures/families`, byte for byte.
pub fn fixture(folder: &str) -> Model {
    let files = fs::read_dir(repository_path(&format!("fixtures/families/{folder}"))).unwrap();
    let read = |file: fs::DirEntry| {
        let name = file.file_name().display().to_string();
        (name, fs::read(file.path()).unwrap())
    };
    Model {
        other_files: files.flatten().map(read).collect(),
        ..tiny::blank(0)
    }
}

#[test]
fn a_streamed_probe_gives_a_folders_figures_and_keeps_no_weights() {
    let project = with_transcripts(&target(), &eagle3());
    project.hub.act_like_the_real_one();
    project.hub.gate(TARGET, "hf_secret");
    let mut command = project.command("lock --probe --max-new-tokens 8 --format json");
    let run = Run::of(command.env("HF_TOKEN", "hf_secret")).exits(0);
    let run = run.says("layer 4 of 8: ").says(" left");
    assert_eq!(streamed_trial(&run), trial_from_a_folder(&project, "draft"));
    assert_eq!(project.record(1)["trial"]["probe"]["streamed"], true);
    project.run("show").says("no digest covers");

    let requests = project.hub.take_requests();
    let to_the_cdn = || requests.iter().filter(|request| request.to_cdn);
    assert!(to_the_cdn().all(|request| request.authorization.is_none() && request.status == 206));
    let weights = &target().files()["model.safetensors"];
    let header = 8 + u64::from_le_bytes(*weights.first_chunk().unwrap()) as usize;
    let run = run.says(&format!("({} bytes)", weights.len() - header));
    let sent: usize = to_the_cdn().map(|request| request.bytes_sent).sum();
    assert!(sent < weights.len() * 102 / 100, "{sent} {}", run.stderr);
    assert!(to_the_cdn().count() < 20, "neighbours share a request");

    let of_a_layer = &weights[weights.len() - 5000..][..64];
    for (name, bytes) in project.contents("hf") {
        assert!(memchr::memmem::find(&bytes, of_a_layer).is_none(), "{name}");
        #[cfg(unix)]
        if name.starts_with(STATES) && !bytes.is_empty() {
            let permissions = fs::metadata(project.path(&name)).unwrap().permissions();
            assert_eq!(
                std::os::unix::fs::PermissionsExt::mode(&permissions) & 0o077,
                0
            );
        }
    }
}

#[test]
fn other_drafts_trees_and_fixes_read_no_layer_again() {
    let wrong_taps = eagle3().set("eagle_aux_hidden_state_layer_ids", [5, 6, 7]);
    let project = with_transcripts(&target(), &eagle3().with_shuffled_head());
    project.json(PROBE).exits(1).says("no chat template");
    let first = streamed_bytes(&project);
    assert!(
        (9 * LAYER_BYTES..10 * LAYER_BYTES).contains(&first),
        "{first}"
    );

    let drafts = [eagle3(), wrong_taps, tiny::eagle()];
    for (draft, tree) in drafts.iter().zip(["--steps 2", "", ""]) {
        project.remove("draft");
        project.save("draft", draft);
        let run = project
            .json(&format!("{PROBE} {tree}"))
            .says("no layer is read again");
        // Rows of the embedding, and for the last the output head.
        assert!(streamed_bytes(&project) <= 2 * 2 * tiny::VOCAB * tiny::WIDTH);
        let expected = trial_from_a_folder(&project, &format!("draft {tree}"));
        assert_eq!(streamed_trial(&run), expected);
    }
}

#[test]
fn a_cache_that_is_damaged_or_of_another_commit_is_not_believed() {
    let project = with_transcripts(&target(), &eagle3());
    let sound = streamed_trial(&project.json(PROBE));
    let files = project.contents(STATES);
    for ending in ["/tap-2", "/choices"] {
        let (name, bytes) = files
            .iter()
            .find(|(name, _)| name.ends_with(ending))
            .unwrap();
        let mut bytes = bytes.clone();
        bytes[20] ^= 1;
        project.write(name, bytes);
        streamed_bytes(&project);
        assert_eq!(streamed_trial(&project.json(PROBE)), sound);
        assert!(streamed_bytes(&project) > 8 * LAYER_BYTES);
    }

    project.hub.publish(TARGET, &tiny::sibling());
    let flags = format!("{PROBE} --target {TARGET} --draft draft --prompts pairs/p/texts.jsonl");
    streamed_trial(&project.json(&flags));
    assert!(streamed_bytes(&project) > 8 * LAYER_BYTES);
}

#[test]
fn damage_that_came_over_the_line_is_not_cached() {
    let project = with_transcripts(&target(), &eagle3());
    let size = target().files()["model.safetensors"].len();
    project.hub.behave(Quirk::HollowFrom(size - 1000));
    project
        .json(PROBE)
        .exits(1)
        .says("behaviour::damaged-weights");
    project.hub.behave(None);
    project.json(PROBE).exits(0);
}

#[test]
fn it_outlasts_a_faulty_line_and_refuses_other_bytes() {
    let project = with_transcripts(&target(), &eagle3());
    project.hub.act_like_the_real_one();
    let sound = streamed_trial(&project.json(PROBE));
    for quirk in [
        Quirk::HangsUp(12, ".safetensors"),
        Quirk::ThrottlesWeights(8),
        Quirk::AddressesExpire,
    ] {
        project.remove(STATES);
        streamed_bytes(&project);
        project.hub.behave(quirk);
        assert_eq!(streamed_trial(&project.json(PROBE)), sound);
        assert!(streamed_bytes(&project) < 10 * LAYER_BYTES);
    }
    project.remove(STATES);
    project.hub.behave(Quirk::ShiftsRanges);
    project
        .run(PROBE)
        .exits(4)
        .says("other bytes than were asked for");
}

#[test]
fn a_probe_that_is_killed_goes_on_from_its_last_layer() {
    let project = with_transcripts(&target(), &eagle3());
    let size = target().files()["model.safetensors"].len();
    project
        .hub
        .behave(Quirk::HangsUpBeyond(size - 3 * LAYER_BYTES));
    let mut command = project.command(PROBE);
    let mut process = command
        .stderr(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(process.stderr.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().starts_with("layer 5 of 8")));
    process.kill().unwrap();
    process.wait().unwrap();

    project.hub.behave(None);
    streamed_bytes(&project);
    let run = project.json(PROBE).says("interrupted after layer 5 of 8");
    assert!(streamed_bytes(&project) < 5 * LAYER_BYTES);
    assert_eq!(streamed_trial(&run), trial_from_a_folder(&project, "draft"));
}

#[test]
fn an_mtp_layer_is_streamed_with_its_target() {
    let project = Project::empty();
    let model = fixture("trained/qwen3-next");
    project.hub.publish(TARGET, &model);
    project.save("local", &model);
    let run = project.json(&format!("{PROBE} --target {TARGET}"));
    let local = project.json(&format!("{PROBE} --target local"));
    assert_eq!(streamed_trial(&run), local.pair()["trial"]);
    let size = model.other_files["model.safetensors"].len();
    assert!(streamed_bytes(&project) < size * 105 / 100);
    assert!(
        project
            .contents("hf")
            .keys()
            .all(|name| !name.ends_with(".safetensors"))
    );
}

#[test]
fn experts_that_no_row_chooses_are_not_read() {
    for folder in ["targets/fp8-moe", "targets/fp8-moe-fused"] {
        let bytes_for = |tokens: u32| {
            let project = Project::empty();
            project.hub.publish(TARGET, &fixture(folder));
            project.save("draft", &fixture(folder));
            let text = json!({"input_ids": [1], "output_ids": Vec::from_iter(2..=tokens)});
            project.write("text.jsonl", text.to_string());
            let pair = format!("--target {TARGET} --draft draft --method STANDALONE");
            streamed_trial(&project.json(&format!("test --probe {pair} --prompts text.jsonl")));
            streamed_bytes(&project)
        };
        assert!(bytes_for(2) < bytes_for(48) * 9 / 10, "{folder}");
    }
}
