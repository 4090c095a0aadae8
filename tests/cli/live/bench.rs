//! `bench --server`.

use serde_json::json;

use super::Served;
use crate::support::column;
use crate::support::engine::{Launch, Quirk};

const BENCH: &str = "bench --max-prompts 6 --repeats 1 --concurrency 1,3";

#[test]
fn both_servers_are_timed_and_acceptance_comes_from_the_counters() {
    let served = Served::new();
    for launch in served.both() {
        let run = served
            .beside(BENCH, launch.clone(), launch.plain())
            .finds(&[])
            .exits(0);
        let bench = &run.pair()["bench"];
        assert_eq!(bench["conditions"]["server"]["engine"], launch.engine);
        assert_eq!(bench["conditions"].get("other_traffic"), None);
        for level in [0, 1].map(|index| &bench["levels"][index]) {
            assert_eq!(level["pair"]["acceptance_length"]["mean"], 2.0);
            assert_eq!(
                [
                    &level["outputs"]["compared"],
                    &level["outputs"]["different"]
                ],
                [6, 0]
            );
            assert!(
                level["plain"]["acceptance_length"].is_null()
                    && level["pair"]["peak_memory"].is_null()
            );
        }
        let run = served.beside(BENCH, launch.clone(), launch.plain().with(Quirk::Shared(3)));
        assert_eq!(run.pair()["bench"]["conditions"]["other_traffic"], true);
    }
}

#[test]
fn servers_that_are_not_the_pair_and_its_target_get_no_recommendation() {
    let served = Served::new();
    let launch = || served.sglang.clone();
    for (server, baseline, code, exit) in [
        (
            launch().with(Quirk::DraftsNothing),
            launch().plain(),
            "server::not-speculating",
            1,
        ),
        (
            launch().with(Quirk::AcceptsLossily),
            launch().plain(),
            "server::lossy",
            1,
        ),
        (launch(), launch(), "server::bad-baseline", 3),
        (
            launch(),
            launch().plain().with(Quirk::Quantised),
            "server::bad-baseline",
            3,
        ),
        (
            Launch {
                draft: "/models/latest".into(),
                ..launch()
            },
            launch().plain(),
            "server::unidentified",
            3,
        ),
        (launch(), served.vllm.plain(), "server::bad-baseline", 3),
    ] {
        let run = served
            .beside(BENCH, server, baseline)
            .finds(&[code])
            .exits(exit);
        assert_eq!(run.pair().get("bench"), None);
    }
    served.run(BENCH, launch()).exits(2).says("--baseline");
    served
        .beside("bench --concurrency 9", launch(), launch().plain())
        .exits(2)
        .says("only 8 requests at a time");
    served
        .beside(BENCH, launch(), launch().plain().with(Quirk::Dies))
        .exits(4);
}

#[test]
fn figures_are_recorded_only_if_the_server_is_known_to_be_the_pair() {
    let served = Served::new();
    served.project.run("lock --static").exits(0);
    let command = format!("{BENCH} --record --hardware 8xH200");
    let plain = || served.sglang.plain();
    let unnamed = Launch {
        draft: "/models/latest".into(),
        ..served.sglang.clone()
    };
    served
        .beside(&command, unnamed, plain())
        .finds(&["server::unidentified"])
        .exits(3);
    assert_eq!(served.project.list("pairs/p/records").len(), 1);

    served
        .beside(&command, served.sglang.clone(), plain())
        .exits(0);
    served
        .project
        .run("show p")
        .says("8xH200, as stated")
        .says("SGLang 0.5.13");
}

#[test]
fn no_timed_prompt_comes_from_a_prefix_cache_or_the_report_says_so() {
    let served = Served::new();
    for launch in served.both() {
        let cached = |baseline| {
            let run = served.beside(BENCH, launch.clone(), baseline).exits(0);
            run.pair()["bench"]["conditions"]["cached_prompts"].clone()
        };
        assert_eq!(cached(launch.plain()), json!(null));
        assert_eq!(cached(launch.plain().with(Quirk::IgnoresTheSalt)), true);
    }
}

#[test]
fn counters_of_whole_waves_give_no_interval_where_the_waves_share_prompts() {
    let served = Served::new();
    let run = served.beside(BENCH, served.vllm.clone(), served.vllm.plain());
    let low =
        |level: usize| &run.pair()["bench"]["levels"][level]["pair"]["acceptance_length"]["low"];
    assert_eq!([low(0), low(1)], [&json!(2.0), &json!(null)]);
}

/// The slow stand-in takes a hundred times as long as the other.
#[test]
fn a_flag_fails_the_run_of_a_pair_that_is_slower_than_no_draft() {
    let served = Served::new();
    let pair = || served.sglang.clone();
    let plain = || served.sglang.plain();
    let command = "bench --max-prompts 10 --repeats 1";
    let gate = format!("{command} --fail-if-slower");
    let run = served
        .beside(command, pair().with(Quirk::Slow), plain())
        .exits(0);
    assert_eq!(run.pair()["bench"]["recommendation"], "disable");
    let run = served
        .beside(&gate, pair().with(Quirk::Slow), plain())
        .fails_with("behaviour::slower", &["at concurrency 1, which is slower"]);
    assert_eq!(run.pair()["bench"]["recommendation"], "disable");
    served
        .beside(&gate, pair(), plain().with(Quirk::Slow))
        .finds(&[])
        .exits(0);
}

#[test]
fn a_record_keeps_no_category_that_could_be_a_customers_text() {
    let served = Served::new();
    let line = |(number, category)| {
        json!({"prompt": format!("q{number}"), "category": category}).to_string() + "\n"
    };
    let lines = ["code", "Ada <ada@example.com>"]
        .into_iter()
        .enumerate()
        .map(line);
    served.project.write("log.jsonl", lines.collect::<String>());
    served.project.run("lock --static").exits(0);
    let command = "bench --prompts log.jsonl --repeats 1 --record";
    served
        .beside(command, served.sglang.clone(), served.sglang.plain())
        .exits(0);
    let categories = &served.project.record(2)["bench"]["levels"][0]["categories"];
    assert_eq!(column(categories, "name"), ["code", "uncategorised"]);
}

#[test]
fn prompts_that_may_not_be_the_engines_get_no_pass_and_no_advice() {
    let served = Served::new();
    let line =
        |number| json!({"prompt": format!("question {number}"), "system": "x"}).to_string() + "\n";
    served
        .project
        .write("p.jsonl", (0..16).map(line).collect::<String>());
    for command in ["test", "bench"] {
        let command = format!("{command} --prompts p.jsonl");
        let run = served.beside(&command, served.vllm.clone(), served.vllm.plain());
        let run = run.finds(&["behaviour::other-prompt"]).exits(3);
        assert_eq!(run.pair().get("bench"), None);
    }
}
