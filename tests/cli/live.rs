//! `--server`. SGLang and vLLM are stand-ins on the loopback interface, but for those of `real`.

mod bench;
mod counting;
mod llama_cpp;
mod real;
mod replay;
mod settings;
mod trtllm;
mod verification;

use serde_json::json;

use crate::support::engine::{KEY, Launch, NEW_TOKENS, Quirk};
use crate::support::tiny::{TARGET, eagle3, target};
use crate::support::{Project, Run, column};

const UNCONFIRMED: &str = "server::unconfirmed";

/// The pair `p`, with both models on the hub, and how each engine would be started for it.
struct Served {
    project: Project,
    sglang: Launch,
    vllm: Launch,
}

impl Served {
    fn new() -> Self {
        let project = Project::empty();
        let commit = project.hub.publish(TARGET, &target());
        let draft_commit = project.hub.publish("acme/head", &eagle3());
        project
            .run(&format!("init p --target {TARGET} --draft acme/head"))
            .exits(0);
        project.add_to_pair_file(&format!("[test]\nmax_new_tokens = {NEW_TOKENS}"));
        let sglang = Launch {
            engine: "sglang",
            release: "0.5.13",
            target: TARGET.to_owned(),
            revision: Some(commit),
            method: Some("EAGLE3"),
            draft: format!("/cache/models--acme--head/snapshots/{draft_commit}"),
            steps: 3,
            quirks: Vec::new(),
            script: Vec::new(),
        };
        let vllm = Launch {
            engine: "vllm",
            release: "0.35.0",
            ..sglang.clone()
        };
        Self {
            project,
            sglang,
            vllm,
        }
    }

    fn both(&self) -> [Launch; 2] {
        [self.sglang.clone(), self.vllm.clone()]
    }

    fn run(&self, command: &str, server: Launch) -> Run {
        self.project
            .json(&format!("{command} --server {}", server.start().address))
    }

    fn beside(&self, command: &str, server: Launch, baseline: Launch) -> Run {
        self.run(
            &format!("{command} --baseline {}", baseline.start().address),
            server,
        )
    }
}

#[track_caller]
fn assert_acceptance(run: &Run) {
    assert_eq!(
        run.mode()["acceptance_length"]["mean"],
        2.0,
        "{}",
        run.stdout
    );
}

#[test]
fn the_counters_of_every_sglang_release_give_our_acceptance_length() {
    let served = Served::new();
    for (release, has_depths) in [
        ("0.4.10", false),
        ("0.5.6", false),
        ("0.5.9", true),
        ("0.5.11", true),
        ("0.5.13", true),
        ("1.0.1", true),
    ] {
        let launch = Launch {
            release,
            ..served.sglang.clone()
        };
        let run = served
            .beside("test", launch.clone(), launch.plain())
            .exits(0);
        assert_acceptance(&run);
        let depths = if has_depths {
            json!([0.75, 0.25, 0.0])
        } else {
            json!([])
        };
        assert_eq!(run.mode()["rate_by_depth"], depths, "{release}");
        assert!(
            column(&run.mode()["prompts"], "equals_plain")
                .iter()
                .all(|equal| equal == true)
        );
    }
    let increments = served.sglang.clone().with(Quirk::StreamsIncrements);
    assert_acceptance(
        &served
            .beside("test", increments, served.sglang.plain())
            .finds(&[])
            .exits(0),
    );
}

#[test]
fn vllm_is_counted_by_request_or_server_wide_and_what_it_hides_is_said() {
    let served = Served::new();
    for launch in [
        served.vllm.clone(),
        served.vllm.clone().with(Quirk::CountsByRequest),
    ] {
        let run = served.run("test", launch).finds(&[]).exits(0);
        assert_acceptance(&run);
        assert_eq!(run.mode()["rate_by_depth"], json!([0.75, 0.25, 0.0]));
    }
    let run = served.run("test", served.vllm.clone().with(Quirk::HidesConfig));
    let run = run
        .finds(&[UNCONFIRMED])
        .says("does not report its draft")
        .says("target has no commit");
    assert_eq!(run.pair()["trial"]["server"]["tree"]["steps"], 3);

    served
        .run("test --batch-size 4", served.vllm.clone())
        .exits(3)
        .says("do not tell concurrent requests apart");
    served
        .run(
            "test --batch-size 4",
            served.vllm.clone().with(Quirk::CountsByRequest),
        )
        .exits(0);
}

#[test]
fn a_vllm_with_no_metrics_shows_its_tree_in_its_replies() {
    let served = Served::new();
    let quirks = vec![
        Quirk::HidesConfig,
        Quirk::KeepsNoMetrics,
        Quirk::CountsByRequest,
    ];
    let with_steps = |steps| Launch {
        steps,
        quirks: quirks.clone(),
        ..served.vllm.clone()
    };
    assert_acceptance(&served.run("test", with_steps(3)).exits(0));
    served
        .run("test", with_steps(5))
        .fails_with("server::other-settings", &["had 5 tokens"]);
    served
        .run("test", with_steps(2))
        .finds(&["server::unidentified", UNCONFIRMED])
        .exits(3);
}

#[test]
fn a_server_that_is_not_serving_the_pair_fails_with_the_cause() {
    let served = Served::new();
    for launch in served.both() {
        let sound = || launch.clone();
        for (wrong, code, words) in [
            (
                Launch {
                    target: "acme/other".into(),
                    ..sound()
                },
                "other-model",
                "another repository",
            ),
            (
                Launch {
                    revision: Some("1".repeat(40)),
                    ..sound()
                },
                "other-model",
                "another commit",
            ),
            (
                Launch {
                    draft: "acme/older".into(),
                    ..sound()
                },
                "other-model",
                "draft is acme/older",
            ),
            (
                Launch {
                    method: Some("EAGLE"),
                    ..sound()
                },
                "other-settings",
                "method is EAGLE3",
            ),
            (
                Launch {
                    steps: 5,
                    ..sound()
                },
                "other-settings",
                "5/1/6",
            ),
            (
                sound().with(Quirk::AddsAToken),
                "other-tokenizer",
                "token 1 of",
            ),
            (
                sound().with(Quirk::AcceptsLossily),
                "lossy",
                "would not have chosen",
            ),
            (
                launch.plain(),
                "not-speculating",
                "started without --speculative-",
            ),
            (
                sound().with(Quirk::DraftsNothing),
                "not-speculating",
                "drafted nothing",
            ),
        ] {
            served
                .run("test", wrong)
                .fails_with(&format!("server::{code}"), &[words]);
        }
        let unnamed = Launch {
            draft: "/models/latest".into(),
            ..sound()
        };
        served
            .run("test", unnamed)
            .finds(&["server::unidentified"])
            .exits(3);
    }
    let silent = served.vllm.plain().with(Quirk::HidesConfig);
    served
        .run("test", silent)
        .fails_with("server::not-speculating", &["no speculative counters"]);
}

#[test]
fn sglang_is_judged_by_the_weights_that_it_has_now() {
    let served = Served::new();
    let after = |path, version| {
        served.run(
            "test",
            served.sglang.clone().with(Quirk::UpdatedTo(path, version)),
        )
    };
    after("acme/other", "default").fails_with("server::other-model", &["acme/other"]);
    after(TARGET, "step-400")
        .finds(&[UNCONFIRMED])
        .says("target has no commit");
}

#[test]
fn output_may_part_from_the_baselines_only_at_a_near_tie() {
    let served = Served::new();
    for launch in served.both() {
        let strays = || launch.clone().with(Quirk::Strays);
        served
            .beside("test", strays(), launch.plain())
            .fails_with("behaviour::output-differs", &["rounding does not explain"]);
        served
            .beside("test", strays(), launch.plain().with(Quirk::Wavers))
            .passes_with("behaviour::near-tie");
        served
            .beside("test", launch.clone(), launch.clone())
            .finds(&["server::bad-baseline"])
            .exits(3);
    }
}

#[test]
fn other_traffic_is_noticed_and_never_counted() {
    let served = Served::new();
    for launch in served.both() {
        assert_acceptance(
            &served
                .run("test", launch.with(Quirk::Shared(4)))
                .passes_with("server::other-traffic"),
        );
    }
    let busy = served.vllm.clone().with(Quirk::Shared(usize::MAX));
    served
        .run("test", busy)
        .finds(&["server::no-counters"])
        .exits(3);
}

#[test]
fn a_server_that_hangs_or_dies_is_no_verdict() {
    let served = Served::new();
    for launch in served.both() {
        for (quirk, words) in [(Quirk::Hangs, "in 2 s"), (Quirk::Dies, "failed")] {
            let run = served.run("lock --server-timeout 2", launch.clone().with(quirk));
            assert_eq!(run.exits(4).says(words).report.get("verdict"), None);
        }
    }
    assert_eq!(served.project.list("pairs/p/records"), [""; 0]);
}

#[test]
fn it_only_reads_and_generates_and_keeps_no_key_or_address() {
    let served = Served::new();
    let routes = [
        &[
            "GET /metrics",
            "GET /model_info",
            "GET /server_info",
            "GET /v1/models",
            "POST /generate",
            "POST /tokenize",
        ][..],
        &[
            "GET /metrics",
            "GET /server_info?config_format=json",
            "GET /v1/models",
            "GET /version",
            "POST /tokenize",
            "POST /v1/completions",
        ],
    ];
    for (launch, routes) in served.both().into_iter().zip(routes) {
        let engine = launch.with(Quirk::NeedsKey).start();
        let arguments = format!("lock --server {} --format json", engine.address);
        served
            .project
            .run(&arguments)
            .exits(4)
            .says("DRAFTLOCK_SERVER_KEY");
        let run = Run::of(
            served
                .project
                .command(&arguments)
                .env("DRAFTLOCK_SERVER_KEY", KEY),
        )
        .exits(0);
        assert_eq!(engine.routes_used(), routes);

        let files = served.project.contents("pairs").into_values();
        for text in files
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
            .chain([run.stdout, run.stderr])
        {
            assert!(
                !text.contains(KEY) && !text.contains("127.0.0.1") && !text.contains("/cache/"),
                "{text}"
            );
        }
    }
    served
        .project
        .run("log p")
        .says("2.00 on SGLang 0.5.13")
        .says("2.00 on vLLM 0.35.0");
}

#[test]
fn a_live_record_is_verified_and_upgraded_only_on_a_server() {
    let served = Served::new();
    served.run("lock", served.sglang.clone()).exits(0);
    assert_eq!(served.project.record(1)["trial"]["runtime"], "live");
    served.project.json("verify").finds(&[]).exits(0);
    served
        .run("verify --rerun", served.sglang.clone())
        .finds(&[])
        .exits(0);
    served
        .run("verify --rerun", served.sglang.plain())
        .fails_with("server::not-speculating", &[]);
    served
        .project
        .run("upgrade p --steps 4 --draft-tokens 5")
        .exits(2)
        .says("give --server");
    let longer = Launch {
        steps: 4,
        ..served.sglang.clone()
    };
    served
        .run("upgrade p --steps 4 --draft-tokens 5", longer)
        .exits(0);
    assert_eq!(
        served.project.record(2)["trial"]["server"]["tree"]["steps"],
        4
    );
}
