//! Pairs that name their deployments: `init --from`, the gate on the real files, and `verify --scan`.

mod adopting;
mod drift;
mod history;
mod llama_cpp;
mod models;
mod owners;
mod story;
mod sync;
mod trtllm;

use crate::support::tiny::{TARGET, eagle3, target};
use crate::support::{Project, Run};

const DRAFT: &str = "acme/tiny-eagle3";

/// `@T` and `@D` in a file stand for the commits of the target and the draft.
const COMPOSE: &str = r#"# Chat traffic.
services:
  chat:
    image: vllm/vllm-openai:v0.35.0
    environment:
      VLLM_USE_DEEP_GEMM: "0"
      VLLM_LOGGING_LEVEL: INFO
      HF_TOKEN: hf_FirstMadeUpTokenForTheseTests00000000
    command: >-
      acme/tiny --revision @T
      --port 8000 --api-key first-made-up-key
      --gpu-memory-utilization 0.9 --enforce-eager
      --tensor-parallel-size 1
      --speculative-config '{"method": "eagle3", "model": "acme/tiny-eagle3", "revision": "@D", "num_speculative_tokens": 3}'
"#;

const SCRIPT: &str = "python -m sglang.launch_server --model-path acme/tiny --revision @T \\
  --speculative-algorithm EAGLE3 --speculative-draft-model-path acme/tiny-eagle3 \\
  --speculative-draft-model-revision @D \\
  --speculative-num-steps 3 --speculative-eagle-topk 1 --speculative-num-draft-tokens 4
";

/// A project whose hub has a target and a draft.
struct Site {
    project: Project,
    target: String,
    draft: String,
}

impl std::ops::Deref for Site {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Site {
    fn with(file: &str, text: &str) -> Self {
        let project = Project::empty();
        let site = Self {
            target: project.hub.publish(TARGET, &target()),
            draft: project.hub.publish(DRAFT, &eagle3()),
            project,
        };
        site.deploy(file, text);
        site
    }

    /// With the pair `p` of that file, and a static record that it passes.
    fn locked(file: &str, text: &str, flags: &str) -> Self {
        let site = Self::with(file, text);
        site.run(&format!("init p --from {file} {flags}")).exits(0);
        site.run("lock --static").exits(0);
        site.verify().finds(&[]).exits(0);
        site
    }

    fn filled(&self, text: &str) -> String {
        text.replace("@T", &self.target).replace("@D", &self.draft)
    }

    fn deploy(&self, file: &str, text: &str) {
        self.write(file, self.filled(text));
    }

    fn verify(&self) -> Run {
        self.json("verify --static")
    }

    /// The gate's answer while `file` has `to` in the place of `from`.
    #[track_caller]
    fn verify_with(&self, file: &str, from: &str, to: &str) -> Run {
        let before = self.read(file);
        self.edit(file, &self.filled(from), &self.filled(to));
        let run = self.verify();
        self.write(file, before);
        run
    }
}

/// The file and line that the first finding of a run, other than a note, points at.
fn place(run: &Run) -> (&str, u64) {
    let mut findings = run.report["findings"].as_array().unwrap().iter();
    let first = findings.find(|finding| finding["severity"] != "note");
    let location = &first.unwrap()["locations"][0];
    let file = location["file"].as_str().unwrap();
    (file, location["line"].as_u64().unwrap())
}
