//! Launchers' own files, and llama-swap's.

use super::files::scan_of;

#[test]
fn a_launchers_placeholder_is_open_until_it_is_given() {
    for placeholder in ["{{ model }}", "${{ model }}", "{model}", "<model>"] {
        let task =
            format!("run: sglang serve --model-path {placeholder} --speculative-algorithm NEXTN\n");
        let files = [("task.yaml", &*task)];
        let open = scan_of(&files, "").exits(3).servers();
        assert!(
            open[0]["unresolved"].to_string().contains("model"),
            "{placeholder}"
        );
        let given = scan_of(&files, "--env model=acme/chat").exits(0);
        assert_eq!(given.targets(), ["task.yaml acme/chat"]);
    }
}

#[test]
fn flags_that_a_launcher_or_an_operator_is_given_are_a_server() {
    let script =
        "submit --nodes 2 --engine-args '--model-path acme/a --speculative-algorithm NEXTN'\n";
    let version = "apiVersion: inference.llmkube.dev/v1alpha1";
    let source = "https://huggingface.co/acme/b/resolve/main/b.gguf";
    let objects = format!(
        "{version}\nkind: Model\nmetadata: {{name: b}}\nspec: {{source: '{source}'}}\n---\n\
         {version}\nkind: InferenceService\nmetadata: {{name: b}}\nspec:\n  modelRef: b\n  \
         image: ghcr.io/ggml-org/llama.cpp:server\n  extraArgs: [--spec-type, draft-mtp]\n"
    );
    let run = scan_of(&[("a.sh", script), ("b.yaml", &objects)], "").exits(0);
    assert_eq!(run.targets(), ["a.sh acme/a", &format!("b.yaml {source}")]);
}

#[test]
fn a_truss_says_what_its_paths_hold() {
    let truss = "base_image: {image: 'lmsysorg/sglang:v0.5.13'}\n\
        weights: [{source: 'hf://acme/chat@main', mount_location: /weights}]\n\
        docker_server:\n  start_command: sglang serve --model-path /weights --speculative-algorithm NEXTN\n";
    let server = &scan_of(&[("config.yaml", truss)], "").exits(0).servers()[0];
    assert_eq!(server["release"], "0.5.13");
}

#[test]
fn a_models_own_macros_win_and_one_that_holds_itself_hides_no_other_model() {
    let config = "macros: {size: 8B, loop: 'x ${loop}'}\nmodels:\n  \
        a:\n    macros: {size: 4B}\n    cmd: llama-server -hf acme/${MODEL_ID}-${size} --spec-type draft-mtp\n  \
        b:\n    cmd: llama-server -hf ${env.OWNER}/b-${size} --spec-type draft-mtp\n  \
        c:\n    cmd: llama-server ${loop} --spec-type draft-mtp\n";
    let run = scan_of(&[("config.yaml", config)], "--env OWNER=acme");
    assert_eq!(
        run.targets(),
        ["config.yaml acme/a-4B", "config.yaml acme/b-8B"]
    );
    assert_eq!(run.exits(3).report["unread"][0]["line"], 9);
}
