//! `--server` on a stand-in for `trtllm-serve`.

use super::{Served, assert_acceptance};
use crate::support::engine::{Launch, Quirk};

fn launch(served: &Served) -> Launch {
    Launch {
        engine: "tensorrt-llm",
        release: "1.3.0rc3",
        ..served.sglang.clone()
    }
}

#[test]
fn the_mean_of_each_reply_gives_our_acceptance_length() {
    let served = Served::new();
    let server = launch(&served).start();
    let baseline = launch(&served).plain().start().address;
    let command = format!("test --server {} --baseline {baseline}", server.address);
    let run = served
        .project
        .json(&command)
        .says("does not report its draft");
    assert_acceptance(&run);
    run.exits(0);
    let routes = ["GET /v1/models", "GET /version", "POST /v1/completions"];
    assert_eq!(server.routes_used(), routes);
}

#[test]
fn a_server_that_drafts_nothing_or_has_another_target_or_output_fails() {
    let served = Served::new();
    let sound = launch(&served);
    let plain = served.run("test", sound.plain());
    plain.says("server::not-speculating").exits(1);
    let target = "acme/other".to_owned();
    let other = served.run(
        "test",
        Launch {
            target,
            ..sound.clone()
        },
    );
    other.says("server::other-model").exits(1);
    let strays = served.beside("test", sound.clone().with(Quirk::Strays), sound.plain());
    assert_ne!(strays.exit, Some(0), "{}", strays.stdout);
}
