//! Every trained pair in `fixtures/families/trained`, against its reference.

use std::collections::BTreeMap;
use std::fs;

use safetensors::SafeTensors;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::seeded::is_wanted;
use crate::support::{Project, repository_path, stand_in};

const TRAINED: &str = "fixtures/families/trained";

#[derive(Deserialize)]
struct Reference {
    target: Option<String>,
    draft: Option<String>,
    /// Of a draft inside its target, where that is not an MTP layer.
    method: Option<String>,
    /// A tensor of the draft.
    spoilt: Option<String>,
    /// Present for a block draft, which takes no steps.
    block_method: Option<String>,
    output_ids: Vec<Value>,
    /// By the length of the chain.
    #[serde(default)]
    sglang: BTreeMap<usize, Chain>,
    #[serde(default)]
    vllm: BTreeMap<usize, Chain>,
}

#[derive(Deserialize)]
struct Chain {
    accepted: Value,
}

struct Trained {
    project: Project,
    reference: Reference,
    /// The flags that name it.
    pair: String,
    /// The folder of the draft's weights.
    draft: String,
}

fn all() -> impl Iterator<Item = Trained> {
    let files = fs::read_dir(repository_path(TRAINED)).unwrap();
    let names = files.filter_map(|file| {
        let name = file.unwrap().file_name();
        Some(name.to_str()?.strip_suffix(".json")?.to_owned())
    });
    names.filter(|name| is_wanted(name)).map(Trained::new)
}

impl Trained {
    fn new(name: String) -> Self {
        let read =
            |file: &str| fs::read_to_string(repository_path(&format!("{TRAINED}/{file}"))).unwrap();
        let reference: Reference = serde_json::from_str(&read(&format!("{name}.json"))).unwrap();
        let project = Project::empty();
        let copied = |folder: &String| {
            let copy = folder.rsplit('/').next().unwrap().to_owned();
            project.copy(&format!("{TRAINED}/{folder}"), &copy);
            copy
        };
        let target = copied(reference.target.as_ref().unwrap_or(&name));
        let draft = reference.draft.as_ref().map(copied);
        let flag = draft.as_ref().map(|draft| format!(" --draft {draft}"));
        let flag = flag.or(reference
            .method
            .as_ref()
            .map(|own| format!(" --method {own}")));

        let answered = |(line, answer): (&str, &Value)| {
            let mut prompt: Value = serde_json::from_str(line).unwrap();
            prompt["output_ids"] = answer.clone();
            format!("{prompt}\n")
        };
        let prompts = read("prompts.jsonl");
        let lines = prompts.lines().zip(&reference.output_ids).map(answered);
        project.write("prompts.jsonl", lines.collect::<String>());
        Self {
            pair: format!(
                "--target {target}{} --prompts prompts.jsonl",
                flag.unwrap_or_default()
            ),
            draft: draft.unwrap_or(target),
            project,
            reference,
        }
    }

    /// The flags of each run that the reference has, and what its steps accepted.
    fn runs(&self) -> impl Iterator<Item = (String, &Value)> {
        let engines = [
            ("sglang", &self.reference.sglang),
            ("vllm", &self.reference.vllm),
        ];
        engines.into_iter().flat_map(move |(engine, chains)| {
            chains.iter().map(move |(steps, chain)| {
                let mut tree = format!("--draft-tokens {}", steps + 1);
                if self.reference.block_method.is_none() {
                    tree += &format!(" --steps {steps} --topk 1");
                }
                (
                    format!("{} --engine {engine} {tree}", self.pair),
                    &chain.accepted,
                )
            })
        })
    }

    fn reverse_the_rows_of(&self, tensor: &str) {
        let path = self
            .project
            .path(&format!("{}/model.safetensors", self.draft));
        let mut bytes = fs::read(&path).unwrap();
        let (header, tensors) = SafeTensors::read_metadata(&bytes).unwrap();
        let info = tensors.info(tensor).unwrap();
        let (start, end) = info.data_offsets;
        let data = &mut bytes[size_of::<u64>() + header..][start..end];
        let reversed: Vec<u8> = data
            .rchunks(data.len() / info.shape[0])
            .flatten()
            .copied()
            .collect();
        data.copy_from_slice(&reversed);
        fs::write(path, bytes).unwrap();
    }
}

#[test]
fn a_trained_draft_is_accepted_at_each_step_as_its_reference_is() {
    for trained in all() {
        assert!(trained.runs().count() > 0, "{}", trained.pair);
        for (flags, accepted) in trained.runs() {
            let run = trained.project.json(&format!(
                "generate {flags} --max-new-tokens 32 --batch-size 10"
            ));
            let run = run.exits(0);
            assert_eq!(
                run.results("output_ids"),
                trained.reference.output_ids,
                "{flags}"
            );
            assert_eq!(&json!(run.results("accepted")), accepted, "{flags}");
        }
    }
}

#[test]
fn a_trained_draft_passes_and_a_probe_gives_its_length_and_a_spoilt_copy_fails() {
    for trained in all() {
        let (flags, _) = trained.runs().last().unwrap();
        let test = |more: &str| {
            trained
                .project
                .json(&format!("test {flags} --max-new-tokens 16 {more}"))
        };
        let judged = |more: &str| {
            let run = test(more);
            let findings = run.report["findings"].as_array().unwrap().iter();
            // A draft in a folder of its own says nothing of its target.
            let mut faults = findings
                .filter(|found| !found["code"].as_str().unwrap().starts_with("provenance::"));
            let passes =
                |found: &Value| matches!(found["severity"].as_str(), Some("note" | "warning"));
            assert!(
                faults.all(passes) && run.pair()["trial"].is_object(),
                "{flags} {more}: {}",
                run.stdout
            );
            run
        };
        let generated = judged("");
        let probed = judged("--probe");
        let probe = &probed.pair()["trial"]["probe"];
        assert_eq!(probe["greedy_share"], 1.0, "{flags}");
        assert_eq!(
            probe["acceptance_length"],
            generated.mode()["acceptance_length"],
            "{flags}"
        );

        if let Some(tensor) = &trained.reference.spoilt {
            trained.reverse_the_rows_of(tensor);
            test("").exits(1).says("behaviour::");
        }
    }
}

#[test]
fn a_trained_draft_is_accepted_on_a_gpu_as_its_reference_is() {
    for trained in all().filter(|_| stand_in::is_supported()) {
        let project = &trained.project;
        let prompts = project.read("prompts.jsonl");
        project.write(
            "prompts.jsonl",
            Vec::from_iter(prompts.lines().take(2)).join("\n"),
        );
        let (flags, accepted) = trained.runs().last().unwrap();
        let command = format!("generate {flags} --max-new-tokens 32 --batch-size 2 --device cuda");
        let run = project.on_a_gpu(&command, &[]).exits(0);
        assert_eq!(run.results("output_ids"), trained.reference.output_ids[..2]);
        assert_eq!(run.results("accepted"), accepted.as_array().unwrap()[..2]);
    }
}
