//! Servers that do not verify as they must, with no baseline to show it.

use super::{Served, UNCONFIRMED};
use crate::support::column;
use crate::support::engine::{Launch, Quirk};

const LOSSY: &str = "server::lossy";
const UNJUDGED: &str = "server::unjudged-output";
const SAMPLED: &str = "test --temperature 0.8";

impl Served {
    /// Neither reports whether it simulates acceptance.
    fn reticent(&self) -> [Launch; 2] {
        [
            self.sglang.clone(),
            self.vllm.clone().with(Quirk::HidesConfig),
        ]
    }
}

#[test]
fn simulated_acceptance_shows_in_the_servers_own_log_probabilities() {
    let served = Served::new();
    for launch in served.reticent() {
        for launch in [launch.clone(), launch.with(Quirk::ScoresNoPrompt)] {
            served.run("test", launch.clone()).exits(0);
            served
                .run("lock", launch.with(Quirk::Simulates))
                .fails_with(LOSSY, &["128 of 256 tokens", "not the target's choice"]);
        }
    }
    assert_eq!(served.project.list("pairs/p/records"), [""; 0]);
}

#[test]
fn one_wrong_token_in_each_output_fails_and_a_near_tie_does_not() {
    let served = Served::new();
    for launch in served.reticent() {
        let strays = launch.with(Quirk::Strays);
        served
            .run("test", strays.clone())
            .fails_with(LOSSY, &["16 of 256 tokens"]);
        served.run("test", strays.with(Quirk::Wavers)).exits(0);
    }
}

#[test]
fn with_no_evidence_of_how_it_verifies_a_server_is_unproven() {
    let served = Served::new();
    for launch in served.reticent() {
        let silent = launch.clone().with(Quirk::GivesNoLogprobs);
        let run = served.run("test", silent.clone()).exits(3);
        run.says(UNJUDGED)
            .says("may be simulated")
            .says("--baseline");
        served.beside("test", silent, launch.plain()).exits(0);
    }
    let open = served.vllm.clone().with(Quirk::GivesNoLogprobs);
    served.run("test", open).finds(&[]).exits(0);
}

#[test]
fn a_sampled_mode_counts_only_if_the_server_sampled() {
    let served = Served::new();
    for launch in served.both() {
        for launch in [launch.clone(), launch.with(Quirk::Unsure)] {
            let run = served.run(SAMPLED, launch.clone()).finds(&[]).exits(0);
            let modes = column(&run.pair()["trial"]["modes"], "sampling");
            assert_eq!(modes, ["greedy", "temperature 0.8"]);

            let run = served
                .run(SAMPLED, launch.with(Quirk::VerifiesGreedily))
                .fails_with(LOSSY, &["does not sample", ", 0 of "]);
            let trial = &run.pair()["trial"];
            assert_eq!(column(&trial["modes"], "sampling"), ["greedy"]);
            assert_eq!(
                column(&trial["modes_not_run"], "sampling"),
                ["temperature 0.8"]
            );
        }
    }
    let silent = served.sglang.clone().with(Quirk::GivesNoLogprobs);
    let run = served.beside(SAMPLED, silent, served.sglang.plain());
    run.exits(3).says("nothing shows that the server samples");
}

#[test]
fn a_mode_of_the_pair_is_not_recorded_on_a_device_that_verifies_greedily() {
    let served = Served::new();
    let on = |device| served.sglang.clone().with(Quirk::Reports("device", device));
    let run = served.run("test", on("xpu")).finds(&[]).exits(0);
    assert_eq!(run.pair()["trial"]["device"], "xpu");

    served.project.add_to_pair_file("[[mode]]\ntop_p = 0.95");
    served
        .run("lock", on("xpu"))
        .fails_with(LOSSY, &["top-p 0.95", "it runs on `xpu`"]);
    assert_eq!(served.project.list("pairs/p/records"), [""; 0]);
    served.run("lock", on("cuda")).exits(0);
}

#[test]
fn a_server_that_verifies_wrongly_is_not_timed() {
    let served = Served::new();
    let launch = || served.vllm.clone().with(Quirk::HidesConfig);
    let simulates = || launch().with(Quirk::Simulates);
    for (flags, server, code, exit) in [
        ("", simulates(), LOSSY, 1),
        ("", simulates().with(Quirk::GivesNoLogprobs), UNJUDGED, 3),
        (
            "--temperature 1",
            launch().with(Quirk::VerifiesGreedily),
            LOSSY,
            1,
        ),
    ] {
        let run = served.beside(&format!("bench {flags}"), server, served.vllm.plain());
        let run = run.finds(&[code, UNCONFIRMED]).exits(exit);
        assert_eq!(run.pair().get("bench"), None);
    }
}
