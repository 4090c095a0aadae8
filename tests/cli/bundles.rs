//! `export --as bundle` and `restore --from`.

mod contents;

use std::io::Read;

use serde_json::{Value, json};
use tar::{Archive, Builder, EntryType, Header};

use crate::support::dialects::deepseek;
use crate::support::hub::sha256;
use crate::support::tiny::{TARGET, eagle3, retrained};
use crate::support::{PAIR_FILE, Project, resealed, schema};

type Entries = Vec<(String, Vec<u8>)>;

fn export(project: &Project, flags: &str) -> Vec<u8> {
    project
        .json_without_writing(&format!("export --as bundle -o p.tar {flags}"))
        .exits(0);
    std::fs::read(project.path("p.tar")).unwrap()
}

fn entries(bundle: &[u8]) -> Entries {
    let read = |entry: std::io::Result<tar::Entry<_>>| {
        let mut entry = entry.unwrap();
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes).unwrap();
        (entry.path().unwrap().display().to_string(), bytes)
    };
    Archive::new(bundle).entries().unwrap().map(read).collect()
}

/// Names are written as they are, and an entry with no bytes is a link to the project's folder.
fn archive(entries: &Entries) -> Vec<u8> {
    let mut builder = Builder::new(Vec::new());
    for (name, bytes) in entries {
        let mut header = Header::new_old();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(bytes.len() as u64);
        if bytes.is_empty() {
            header.set_entry_type(EntryType::Symlink);
            header.set_link_name("../../..").unwrap();
        }
        header.set_cksum();
        builder.append(&header, &bytes[..]).unwrap();
    }
    builder.into_inner().unwrap()
}

fn machine_with(bundle: &[u8]) -> Project {
    let machine = Project::empty();
    machine.hub.stop();
    machine.write("p.tar", bundle);
    machine
}

#[test]
fn a_bundle_holds_the_drafts_weights_and_the_targets_on_request() {
    let project = Project::locked("--static");
    let bundle = export(&project, "");
    let names: Vec<String> = entries(&bundle).into_iter().map(|(name, _)| name).collect();
    let expected = "bundle.json record.json target/config.json target/tokenizer.json \
        target/tokenizer_config.json draft/README.md draft/config.json draft/model.safetensors";
    assert_eq!(names.join(" "), expected);
    schema::assert_valid(
        "bundle",
        &serde_json::from_slice(&entries(&bundle)[0].1).unwrap(),
    );
    assert!(
        project
            .command("export --as bundle")
            .output()
            .unwrap()
            .stdout
            == bundle
    );

    let machine = machine_with(&bundle);
    let restored = machine
        .json("restore --from p.tar")
        .passes_with("record::not-confirmed");
    assert!(
        restored.pair()["launch"]
            .as_str()
            .unwrap()
            .contains("--model-path acme/tiny --revision")
    );
    machine.json("verify --static").exits(4);
    machine
        .json_without_writing("restore --from p.tar")
        .exits(0);

    let machine = machine_with(&export(&project, "--with-target"));
    machine
        .json("restore other --from p.tar")
        .finds(&[])
        .exits(0);
    machine.json("lock other").finds(&[]).exits(0);
    let mut restored = machine.contents("pairs/other/restored").into_iter();
    let (path, mut weights) = restored
        .rfind(|(path, _)| path.contains("models--") && path.ends_with("safetensors"))
        .unwrap();
    *weights.last_mut().unwrap() ^= 1;
    machine.write(&path, weights);
    machine
        .json("verify")
        .fails_with("record::files-differ", &["the target"]);
}

#[test]
fn a_folder_that_was_overwritten_comes_back_beside_the_pair() {
    let project = Project::locked("");
    export(&project, "");
    project.save("draft", &retrained(1));
    project.run("upgrade").exits(0);
    project
        .json_without_writing("export --as bundle --record 1 -o late.tar")
        .fails_with("record::files-differ", &[]);
    assert!(!project.path("late.tar").exists());

    project.hub.stop();
    project.json("restore p --from p.tar").finds(&[]).exits(0);
    assert!(project.read(PAIR_FILE).contains("path = \"restored/"));
    assert_eq!(
        project.contents("draft")["draft/model.safetensors"],
        retrained(1).files()["model.safetensors"]
    );
    project.json("verify --offline --rerun").finds(&[]).exits(0);
}

#[test]
fn a_deleted_repository_can_still_be_bundled_from_the_cache() {
    let project = Project::locked("");
    let without_weights = export(&project, "");
    project
        .hub
        .forget(project.record(1)["target"]["commit"].as_str().unwrap());
    export(&project, "--with-target");
    project.remove("hf");
    project.write("light.tar", without_weights);
    project
        .json_without_writing("restore --from light.tar")
        .fails_with("record::gone", &["--with-target"]);
    project.run("restore --from p.tar").exits(0);
    project
        .json("verify")
        .finds(&["record::not-confirmed"])
        .exits(0);
}

#[test]
fn a_target_with_its_own_mtp_layer_is_one_model() {
    let project = Project::empty();
    project.hub.publish(TARGET, &deepseek());
    project.run("init p --target acme/tiny").exits(0);
    project.run("lock --static").exits(0);
    let machine = machine_with(&export(&project, "--with-target"));
    machine
        .run("restore --from p.tar")
        .exits(0)
        .says("--speculative-algorithm NEXTN");
    assert_eq!(machine.read(PAIR_FILE), project.read(PAIR_FILE));
    machine.json("verify --static").finds(&[]).exits(0);
}

#[test]
fn a_damaged_or_hostile_bundle_writes_nothing_anywhere() {
    let project = Project::with_draft(&eagle3());
    project.run("lock --static").exits(0);
    let bundle = export(&project, "");
    let changed = |change: &dyn Fn(&mut Entries)| {
        let mut entries = entries(&bundle);
        change(&mut entries);
        archive(&entries)
    };
    let with_document = |entries: &mut Entries, index: usize, change: &dyn Fn(&mut Value)| {
        let mut document = serde_json::from_slice(&entries[index].1).unwrap();
        change(&mut document);
        entries[index].1 = if index == 1 {
            resealed(document)
        } else {
            document.to_string()
        }
        .into();
    };
    let planted = json!({"size": 1, "digest": format!("sha256:{}", sha256("x")), "saved": false});
    let listing = |name: &'static str| {
        changed(&|entries| {
            with_document(entries, 1, &|record| {
                record["draft"]["files"][name] = planted.clone()
            });
            entries.push((format!("draft/{name}"), b"x".to_vec()));
        })
    };
    let in_record = |pointer: &'static str, value: &'static str| {
        changed(&|entries| {
            with_document(entries, 1, &|record| {
                *record.pointer_mut(pointer).unwrap() = json!(value)
            })
        })
    };
    let in_manifest = |key: &'static str, value: Value| {
        changed(&|entries| with_document(entries, 0, &|manifest| manifest[key] = value.clone()))
    };
    for (bytes, cause) in [
        (
            changed(&|e| e.push(("../../escaped".into(), b"x".to_vec()))),
            "no file of its record",
        ),
        (
            changed(&|e| e.push(("draft/../../escaped".into(), b"x".to_vec()))),
            "no file of its record",
        ),
        (changed(&|e| e.push(e[2].clone())), "no file of its record"),
        (changed(&|e| e[2].1.clear()), "no file of its record"),
        (listing("../../../../escaped"), "outside a model's folder"),
        (listing("/escaped"), "outside a model's folder"),
        (
            in_record("/target/repo", "../../escaped"),
            "no repository at a commit",
        ),
        (
            in_record("/target/commit", "../../../../../escaped"),
            "no repository at a commit",
        ),
        (
            in_manifest("name", json!("../escaped")),
            "cannot be a pair's name",
        ),
        (in_manifest("schema_version", json!(2)), "newer draftlock"),
        (
            changed(&|e| {
                e[1].1 = String::from_utf8_lossy(&e[1].1)
                    .replace("EAGLE3", "EAGLE")
                    .into()
            }),
            "it was changed",
        ),
        (
            changed(&|e| e[7].1[999] ^= 1),
            "draft/model.safetensors is cut short, or is not",
        ),
        (
            changed(&|e| drop(e.pop())),
            "it lacks draft/model.safetensors",
        ),
        (bundle[..bundle.len() / 2].to_vec(), "cut short"),
        (
            bundle[..2000].to_vec(),
            "record.json is absent or cut short",
        ),
        (b"<html>".to_vec(), "it is a web page"),
        (b"Notes".to_vec(), "it is no bundle"),
    ] {
        let machine = machine_with(&bytes);
        machine
            .run("restore --from p.tar --offline")
            .exits(2)
            .says(cause);
        assert_eq!(machine.list(""), ["p.tar"], "{cause}");
    }

    // A folder's recorded path is looked at, and never written to.
    let machine = machine_with(&in_record("/draft/path", "../../escaped/.."));
    machine.run("restore --from p.tar --offline").exits(0);
    assert_eq!(
        (machine.list(""), machine.list("pairs")),
        (vec!["p.tar".into(), "pairs".into()], vec!["p".into()])
    );
}
