//! What each engine's flags, variables and YAML say of a pair.

use serde_json::{Value, json};

use super::{agrees, listed};
use crate::support::Project;

#[track_caller]
fn gives(cases: &[(&str, Value)]) {
    for (script, expected) in cases {
        let found = listed(script);
        assert!(agrees(expected, &found), "{script}\n{found:#}");
    }
}

fn chain(tokens: usize) -> Value {
    json!({"steps": tokens, "topk": 1, "draft_tokens": tokens + 1})
}

#[test]
fn vllm_is_read_in_each_of_its_spellings() {
    let pair = json!({"engine": "vllm", "target": "a/t", "draft": "a/d", "tree": chain(2)});
    gives(&[
        (
            "vllm serve --port 80 a/t -sc '{\"model\": \"a/d\", \"num_speculative_tokens\": 2}'",
            pair.clone(),
        ),
        (
            "vllm serve a/t --spec-model a/d --spec-tokens=2",
            pair.clone(),
        ),
        (
            "python -m dynamo.vllm --model a/t --speculative_config.model a/d \
             -sc.num_speculative_tokens 2",
            pair.clone(),
        ),
        (
            "python -m vllm.entrypoints.openai.api_server --model a/t $EXTRA \
             --speculative-model a/d --num-speculative-tokens 2",
            pair,
        ),
        (
            "vllm serve a/t --speculative-model '[ngram]' --num-speculative-tokens 4",
            json!({"method": "NGRAM", "draft": null, "unresolved": []}),
        ),
        (
            "vllm serve a/t-speculator.eagle3",
            json!({"target": "a/t-speculator.eagle3", "method": null, "tree": null}),
        ),
    ]);
}

#[test]
fn sglang_gives_the_part_of_the_tree_that_is_stated() {
    gives(&[
        (
            "python -m dynamo.sglang --model-path a/t --speculative-algo eagle \
             --speculative-num-steps 2",
            json!({"engine": "sglang", "method": "MTP", "tree": {"steps": 2}}),
        ),
        (
            "sglang serve a/t --speculative-algorithm DSPARK --speculative-dspark-block-size 5",
            json!({"method": "DSPARK", "tree": {"draft_tokens": 6}}),
        ),
    ]);
}

#[test]
fn llama_cpp_is_read_from_old_flags_new_flags_and_variables() {
    gives(&[
        (
            "llama-server -hf a/t:Q4_0 -hfd a/d:Q8_0 --draft-max 8",
            json!({"target": "a/t:Q4_0", "draft": "a/d:Q8_0", "method": null, "tree": chain(8)}),
        ),
        (
            "llama-server -m t.gguf --spec-type ngram-mod,draft-simple --model-draft d.gguf",
            json!({"draft": "d.gguf", "method": "STANDALONE", "unresolved": ["t.gguf", "d.gguf"]}),
        ),
        (
            "LLAMA_ARG_MODEL=t.gguf LLAMA_ARG_SPEC_TYPE=draft-mtp LLAMA_ARG_SPEC_DRAFT_N_MAX=9 \
             llama-server --spec-draft-n-max 2",
            json!({"target": "t.gguf", "method": "MTP", "tree": chain(2)}),
        ),
        (
            "docker run ggml-org/llama.cpp:server-cuda-b9222 -m /t.gguf --spec-default",
            json!({"engine": "llama.cpp", "release": "b9222", "method": "NGRAM"}),
        ),
    ]);
}

#[test]
fn tensorrt_llm_is_read_from_its_yaml_under_each_flag() {
    let yaml = "cat > o.yml <<EOF\nspeculative_config:\n  decoding_type: Eagle3\n  \
        speculative_model: a/d\n  max_draft_len: 3\nEOF\n";
    let pair = json!({
        "engine": "tensorrt-llm", "target": "a/t", "draft": "a/d", "method": "EAGLE3", "tree": chain(3),
    });
    for line in [
        "trtllm-serve a/t --config o.yml",
        "trtllm-serve serve --port 80 a/t --extra_llm_api_options=o.yml",
        "python3 -m dynamo.trtllm --model-path a/t --extra-engine-args o.yml",
    ] {
        gives(&[(&format!("{yaml}{line}"), pair.clone())]);
    }
    let tree = "3\n  dynamic_tree_max_topK: 4\n  max_total_draft_tokens: 9\nEOF";
    gives(&[(
        &(yaml.replace("3\nEOF", tree) + "trtllm-serve a/t --config o.yml"),
        json!({"tree": {"steps": 3, "topk": 4, "draft_tokens": 10}}),
    )]);
}

#[test]
fn only_an_official_tag_or_a_pin_is_a_release() {
    for (start, release) in [
        ("docker run vllm/vllm-openai:v0.25.1-cu129", Some("0.25.1")),
        (
            "docker run hub.example.com/vllm/vllm-openai:v0.25.1",
            Some("0.25.1"),
        ),
        (
            "docker run hub.example.com/mirror/vllm-openai:v0.25.1",
            Some("0.25.1"),
        ),
        ("pip install vllm==0.26.0rc1; vllm serve", Some("0.26.0rc1")),
        ("docker run acme/vllm-openai:v0.25.1", None),
        ("docker run hub.example.com/acme/vllm:0.3.1", None),
        ("docker run vllm/vllm-openai:nightly", None),
        ("docker run vllm/vllm-openai:v0.25.$PATCH", None),
        ("docker run llm-d/llm-d-cuda:v0.5.0", None),
    ] {
        let server = listed(&format!("{start} a/t --spec-method mtp"));
        assert_eq!(server["release"], json!(release), "{start}");
    }
}

#[test]
fn what_is_open_is_named_if_the_pair_depends_on_it() {
    let open = |names: &[&str]| json!({"unresolved": names});
    gives(&[
        (
            "vllm serve a/t --port $PORT -sc \"{\\\"method\\\":\\\"mtp\\\",\\\"num_speculative_tokens\\\":$K}\"",
            json!({"method": "MTP", "tree": null, "unresolved": ["K"]}),
        ),
        ("vllm serve a/t -sc \"$JSON\"", open(&["JSON"])),
        (
            "vllm serve a/t --enforce-eager $SPEC_ARGS",
            open(&["SPEC_ARGS"]),
        ),
        (
            "vllm serve a/t --config /etc/serve.yaml",
            open(&["/etc/serve.yaml"]),
        ),
        ("trtllm-serve a/t --config $OPTIONS", open(&["OPTIONS"])),
        (
            "vllm serve a/t -sc '{method: mtp}'",
            open(&["--speculative-config"]),
        ),
        (
            "vllm serve s3://models/t --spec-method mtp",
            open(&["s3://models/t"]),
        ),
        ("vllm serve a/t --spec-method mtp -tp $GPUS", open(&[])),
    ]);
}

#[test]
fn a_plain_server_is_no_alarm() {
    let project = Project::empty();
    project.write(
        "serve.sh",
        "vllm serve $DRAFT_MODEL --port $SPEC_PORT $EXTRA &\nsglang serve a/t $SPECIAL &\n\
         llama-server -m t.gguf &\ntrtllm-serve a/t\n",
    );
    for command in ["scan", "scan --list"] {
        project.run(command).exits(0).says("no speculative server");
    }
}
