//! A tiny EAGLE3 pair on the real vLLM and SGLang. `.ci/engines` installs them, and runs these.
//! A start is most of the cost, so each engine has one test.

mod server;

use serde_json::Value;

use self::server::Server;
use crate::support::model::Model;
use crate::support::tiny::TARGET;
use crate::support::{PAIR_FILE, Project, Run, column, repository_path};

const PROMPTS: usize = 6;
const NEW_TOKENS: usize = 20;
const CHAIN: &str = "--steps 3 --topk 1 --draft-tokens 4";
const TREE: &str = "--steps 3 --topk 3 --draft-tokens 8";

/// The pair `p`, and copies of its models in `models/` for the servers.
struct Pair {
    project: Project,
    prompts: Vec<Value>,
}

impl Pair {
    fn on(engine: &str) -> Self {
        // SGLang loads no tokenizer without this file.
        let class = r#"{"tokenizer_class": "PreTrainedTokenizerFast"}"#;
        let target =
            Model::fixture("oracle/pairs/target").with_file("tokenizer_config.json", class);
        let trained = Model::fixture("oracle/pairs/eagle3").with_card(TARGET);
        // The trained draft is hardly ever wrong, so it would show little of a tree or of counting.
        let draft = trained.clone().with_a_weaker_head(4, 0.5);
        let project = Project::with_pair(&target, &draft);
        project.save("models/tiny", &target);
        project.save("models/draft", &draft);
        project.save("retrained/draft", &trained);

        let all = repository_path("fixtures/families/trained/prompts.jsonl");
        let all = std::fs::read_to_string(all).unwrap();
        let lines = Vec::from_iter(all.lines().take(PROMPTS));
        project.write("pairs/p/prompts.jsonl", lines.join("\n"));
        project.add_to_pair_file(&format!(
            "[engine]\nname = {engine:?}\nargs = ['--dtype', 'float32']\n\
             [tree]\nsteps = 3\ntopk = 1\ndraft_tokens = 4\n\
             [test]\nprompts = 'prompts.jsonl'\nmax_new_tokens = {NEW_TOKENS}"
        ));
        let ids = |line: &&str| serde_json::from_str::<Value>(line).unwrap()["input_ids"].take();
        let prompts = lines.iter().map(ids).collect();
        Self { project, prompts }
    }

    fn run(&self, command: &str, server: &Server) -> Run {
        let address = &server.address;
        self.project.json(&format!("{command} --server {address}"))
    }

    /// This also puts the target's weights in the cache, for the live runs to replay with.
    fn embedded(&self, tree: &str) -> f64 {
        length(self.project.json(&format!("test p {tree}")).exits(0).mode())
    }

    /// On a server that runs `CHAIN`, for which it counts `counted`.
    fn is_recorded_and_timed(&self, server: &Server, plain: &Server, counted: [f64; 2]) {
        let beside = format!("--baseline {}", plain.address);
        let run = self.run(&format!("lock {beside}"), server).exits(0);
        let equal = column(&run.mode()["prompts"], "equals_plain");
        assert_eq!(equal, [true; PROMPTS]);
        assert_counted(&self.project.record(1)["trial"]["modes"][0], counted);

        let run = self.run(&format!("bench {beside} --repeats 1"), server);
        assert_counted(&run.exits(0).pair()["bench"]["levels"][0]["pair"], counted);
    }

    fn is_told_from_others(&self, server: &Server, plain: &Server) {
        self.run("test p --steps 2 --draft-tokens 3", server)
            .fails_with("server::other-settings", &["the server's tree is 3/1/4"]);
        self.run("test", plain)
            .fails_with("server::not-speculating", &[]);
        self.project
            .edit(PAIR_FILE, "../../draft", "../../retrained/draft");
        let run = self.run("test", server);
        run.says("server::other-draft").exits(3);
    }
}

fn length(figures: &Value) -> f64 {
    figures["acceptance_length"]["mean"].as_f64().unwrap()
}

/// Reports round to four places.
#[track_caller]
fn assert_counted(figures: &Value, [steps, accepted]: [f64; 2]) {
    let theirs = 1.0 + accepted / steps;
    assert!(
        (length(figures) - theirs).abs() < 1e-4,
        "{theirs} {figures}"
    );
}

#[track_caller]
fn assert_all_agree(live: Run, counted: [f64; 2], embedded: f64) {
    let live = live.says("gets as many tokens accepted").exits(0);
    assert_counted(live.mode(), counted);
    let served = length(live.mode());
    println!("steps and accepted {counted:?}: live {served}, embedded {embedded}");
    assert!((embedded / served - 1.0).abs() <= 0.02);
}

#[test]
#[ignore = "needs vLLM"]
fn vllm_serves_a_chain() {
    let pair = Pair::on("vllm");
    let start = |line: &str| Server::start(&pair.project, "vllm", line);
    let target = "models/tiny --dtype float32";
    let speculation = "--spec-method eagle3 --spec-model ./models/draft --spec-tokens 3";
    let server = start(&format!("./{target} {speculation}"));
    let embedded = pair.embedded(CHAIN);
    let live = pair.run("test", &server);
    let counted = server.totals();
    assert_all_agree(live, counted, embedded);

    let plain = start(&format!("VLLM_SERVER_DEV_MODE=1 ./{target}"));
    pair.is_recorded_and_timed(&server, &plain, counted);
    pair.is_told_from_others(&server, &plain);
}

#[test]
#[ignore = "needs SGLang"]
fn sglang_serves_a_chain_and_a_tree() {
    let pair = Pair::on("sglang");
    let start = |flags: &str| {
        let line = format!("--model-path ./models/tiny --dtype float32 {flags}");
        Server::start(&pair.project, "sglang", &line)
    };
    let serve = |tree: &str| {
        let flags = tree
            .replace("--steps", "--speculative-num-steps")
            .replace("--topk", "--speculative-eagle-topk")
            .replace("--draft-tokens", "--speculative-num-draft-tokens");
        let server = start(&format!(
            "--speculative-algorithm EAGLE3 --speculative-draft-model-path ./models/draft {flags}"
        ));
        let embedded = pair.embedded(tree);
        let counted = server.counters_for(&pair.prompts, NEW_TOKENS);
        let live = pair.run(&format!("test p {tree}"), &server);
        assert_all_agree(live, counted, embedded);
        (server, counted)
    };
    let (_, [steps_of_the_tree, _]) = serve(TREE);
    let (server, counted) = serve(CHAIN);
    assert!(steps_of_the_tree < counted[0]);

    let plain = start("");
    pair.is_recorded_and_timed(&server, &plain, counted);
    pair.is_told_from_others(&server, &plain);
}
