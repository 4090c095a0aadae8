//! The gate, `sync`, `upgrade` and `export` on an engine that renames its flags and takes no revision.

use super::Site;
use crate::gguf::{STANDALONE, bytes_of, project};
use crate::support::PAIR_FILE;

const COMPOSE: &str = "services:
  chat:
    image: ghcr.io/ggml-org/llama.cpp:server-cuda-b8390
    volumes: ['.:/m']
    environment:
      LLAMA_ARG_MODEL: /m/target.gguf
      LLAMA_ARG_MODEL_DRAFT: /m/standalone-00001-of-00002.gguf
    command: -c 256 -ngl 99 --port 8080 --draft-max 4
";
const SCRIPT: &str = "hf download acme/target-GGUF --revision @T --local-dir /models
docker run -v /models:/models ghcr.io/ggml-org/llama.cpp:server-b11312 -m /models/t-Q4_1.gguf \\
  -md /models/eagle3-t.gguf --spec-type draft-eagle3,ngram-mod --spec-draft-n-max 3
";

fn locked(file: &str, text: &str) -> Site {
    let project = project();
    let files = [
        ("t-Q4_1.gguf", "target-Q4_1.gguf"),
        ("t-BF16.gguf", "target.gguf"),
        ("eagle3-t.gguf", "eagle3.gguf"),
    ];
    let files = files.map(|(name, own)| (name.to_owned(), bytes_of(own)));
    let target = project.hub.publish_files("acme/target-GGUF", files.into());
    let site = Site {
        draft: target.clone(),
        target,
        project,
    };
    site.deploy(file, text);
    site.json("scan").exits(0);
    site.run(&format!("init p --from {file}")).exits(0);
    site.run("lock --static").exits(0);
    site.verify().exits(0);
    site
}

fn undoes(site: &Site, file: &str, from: &str, to: &str) {
    let before = site.read(file);
    site.edit(file, from, to);
    site.verify().exits(1);
    site.run("sync").exits(0);
    assert_eq!(site.read(file), before, "{to}");
}

#[test]
fn an_upgrade_renames_what_the_new_build_would_refuse_or_pass_over() {
    let site = locked("compose.yaml", COMPOSE);
    assert!(!site.read(PAIR_FILE).contains("LLAMA_ARG_MODEL"));
    undoes(&site, "compose.yaml", "--draft-max 4", "--draft-max 9");
    undoes(&site, "compose.yaml", "-c 256", "-c 128");
    undoes(
        &site,
        "compose.yaml",
        "/m/target.gguf",
        "/m/target-Q4_1.gguf",
    );
    let old = site
        .run("export p --as llama.cpp")
        .exits(0)
        .says("--draft-max 4");
    assert!(!old.stdout.contains("--spec-type"), "{}", old.stdout);

    site.run("upgrade p --engine llama.cpp@b11312 --static")
        .exits(0);
    site.run("sync").exits(0);
    site.verify().exits(0);
    site.json("scan").exits(0);
    let variable = format!("LLAMA_ARG_SPEC_DRAFT_MODEL: /m/{STANDALONE}");
    for part in [
        "server-cuda-b11312",
        "--spec-type draft-simple",
        "--spec-draft-n-max 4",
        &variable,
    ] {
        assert!(
            site.read("compose.yaml").contains(part),
            "{}",
            site.read("compose.yaml")
        );
    }
    for (from, to) in [
        ("LLAMA_ARG_SPEC_DRAFT_MODEL", "LLAMA_ARG_MODEL_DRAFT"),
        ("--spec-draft-n-max", "--draft-max"),
        ("--spec-type draft-simple", ""),
        ("-ngl 99", "-ngl=99"),
    ] {
        site.verify_with("compose.yaml", from, to).exits(1);
    }
    site.edit("compose.yaml", "--port 8080", "--port=8080");
    site.run("sync").exits(1).says("will not start");
    site.edit("compose.yaml", "--port=8080", "--port 8080");

    site.run("upgrade p --engine llama.cpp@b8390 --static")
        .exits(0);
    site.run("sync").exits(0);
    site.verify().exits(0);
    assert!(!site.read("compose.yaml").contains("--spec-"));
}

#[test]
fn a_file_of_the_hub_is_pinned_by_its_download() {
    let site = locked("serve.sh", SCRIPT);
    undoes(&site, "serve.sh", &site.target, &"0".repeat(40));
    undoes(&site, "serve.sh", "n-max 3", "n-max 2");
    for (from, to) in [
        ("t-Q4_1", "t-BF16"),
        (",ngram-mod", ""),
        ("-m /models/t-Q4_1.gguf", "-hf acme/target-GGUF:Q4_1"),
    ] {
        let before = site.read("serve.sh");
        site.edit("serve.sh", from, to);
        site.verify().exits(1);
        // It writes no repository's name where a path belongs.
        site.run("sync");
        assert!(!site.read("serve.sh").contains("GGUF:t-"), "{to}");
        site.write("serve.sh", before);
    }
    let commit = &site.target;
    site.run("export p --as llama.cpp").exits(0).says(&format!(
        "hf download acme/target-GGUF eagle3-t.gguf --revision {commit} --local-dir ./draft-{commit} \
         && llama-server --model ./target-{commit}/t-Q4_1.gguf --model-draft \
         ./draft-{commit}/eagle3-t.gguf --spec-draft-n-max 3 --spec-type 'draft-eagle3,ngram-mod'"
    ));
}

#[test]
fn a_router_is_gated_and_never_edited() {
    let site = locked("serve.sh", SCRIPT);
    site.remove("pairs");
    let router =
        "docker run -v .:/m -w /m ghcr.io/ggml-org/llama.cpp:server-b11312 --models-preset m.ini\n";
    site.write("serve.sh", router);
    site.write(
        "m.ini",
        "[chat]\nmodel = hybrid.gguf\nspec-type = draft-mtp\n",
    );
    site.run("init p --from serve.sh").exits(0);
    site.run("lock --static").exits(0);
    site.verify().exits(0);
    site.edit("m.ini", "spec-type = draft-mtp", "");
    site.verify().exits(1).says("preset file");
    site.run("sync").exits(1);
    assert_eq!(site.read("serve.sh"), router);
}
