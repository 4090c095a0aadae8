//! A server that cannot prove its models, beside the pair's weights.

use super::{Served, UNCONFIRMED};
use crate::support::engine::{Launch, Quirk};
use crate::support::model::Model;
use crate::support::tiny::{TARGET, eagle3};

const OTHER_DRAFT: &str = "server::other-draft";
const PROMPTS: &str = "pairs/p/prompts.txt";

impl Served {
    fn with_short_prompts() -> Self {
        let served = Self::new();
        let prompts = "A cat\nBut why\nCome in\nDo it\nEven so\nFar off";
        served.project.write(PROMPTS, prompts);
        served.project.add_to_pair_file("prompts = 'prompts.txt'");
        served
    }

    /// Servers that write what `draft` does, and name at most its folder. The pair's weights are
    /// then on this machine.
    fn holding(&self, draft: &Model) -> [Launch; 3] {
        self.project.save("held", draft);
        let generate = |pair: &str| self.project.json(&format!("generate {pair}")).exits(0);
        generate("p");
        let run = generate(&format!(
            "--target {TARGET} --draft held --prompts {PROMPTS}"
        ));
        let [sglang, vllm] = self.both().map(|launch| Launch {
            draft: "/models/head".into(),
            script: run.report["results"].as_array().unwrap().clone(),
            ..launch
        });
        [sglang, vllm.clone().with(Quirk::HidesConfig), vllm]
    }
}

#[test]
fn the_pairs_own_draft_takes_the_servers_steps() {
    let served = Served::with_short_prompts();
    for launch in served.holding(&eagle3()) {
        let run = served.run("test", launch).finds(&[UNCONFIRMED]);
        run.says("gets as many tokens accepted").exits(0);
    }
}

#[test]
fn another_draft_that_works_is_neither_recorded_nor_timed() {
    let served = Served::with_short_prompts();
    for launch in served.holding(&eagle3().with_a_weaker_head(5, 0.0)) {
        let run = served.run("lock", launch.clone());
        run.finds(&[OTHER_DRAFT, UNCONFIRMED]).exits(3);
        let run = served.beside("bench", launch.clone(), launch.plain());
        assert!(run.says(OTHER_DRAFT).exits(3).pair()["bench"].is_null());
    }
    assert_eq!(served.project.list("pairs/p/records"), [""; 0]);
}

#[test]
fn another_target_under_the_same_name_is_seen_in_its_output() {
    let served = Served::with_short_prompts();
    let hiding = served.vllm.clone().with(Quirk::HidesConfig);
    served
        .run("test", hiding.clone())
        .says("they are not on this machine")
        .exits(0);
    served.project.json("generate p").exits(0);
    served
        .run("test", hiding)
        .finds(&["server::unidentified", UNCONFIRMED])
        .says("are not that target's choice")
        .exits(3);
}

#[test]
fn what_may_draft_otherwise_with_the_same_weights_is_not_replayed() {
    let served = Served::with_short_prompts();
    let [sglang, ..] = served.holding(&eagle3().with_a_weaker_head(5, 0.0));
    for (quirk, cause) in [
        (Quirk::Reports("kv_cache_dtype", "fp8_e4m3"), "quantised"),
        (Quirk::Reports("speculative_adaptive", "true"), "adapts"),
    ] {
        let run = served.run("test", sglang.clone().with(quirk));
        run.finds(&[UNCONFIRMED]).says(cause).exits(0);
    }
    served.project.add_to_pair_file(
        "[engine]\nname = 'sglang'\nargs = ['--speculative-draft-window-size', '256']",
    );
    let run = served.run("test --steps 3 --topk 1 --draft-tokens 4", sglang);
    run.says("does not follow --speculative-draft-window-size");
}
