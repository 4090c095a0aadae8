use std::collections::BTreeMap;
use std::fs;

use tempfile::TempDir;

use crate::deploy::{Download, Files, Model, Place, Text};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// A container that a file in `stack/` starts.
fn container() -> (TempDir, Place) {
    let root = tempfile::tempdir().unwrap();
    for file in [
        "stack/a.yaml",
        "conf/a.yaml",
        "conf/b.yaml",
        "draft/config.json",
    ] {
        let path = root.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, file).unwrap();
    }
    let file = root.path().join("stack/compose.yaml");
    let mut place = Place::beside(&file, &Files::under(root.path()), &BTreeMap::new());
    place.enter_container();
    (root, place)
}

fn run(place: &mut Place, line: &str) {
    let words = Vec::from_iter(Text::from(line).words());
    for (path, download) in Download::made_by(&words) {
        place.download(&path, download);
    }
}

fn held(place: &Place, path: &str) -> String {
    match place.model(&path.into()) {
        Model::Download(one) => {
            let revision = one.revision.unwrap_or_default();
            format!("{}@{revision}:{}", one.repository, one.within)
        }
        other => format!("{other:?}"),
    }
}

#[test]
fn a_container_reads_only_what_is_mounted_or_copied() {
    let (root, mut place) = container();
    let absolute = root.path().join("conf").display().to_string();
    place.mount(
        "-v",
        &format!("./a.yaml:/etc/a.yaml:ro,../conf:/etc,{absolute}:/host"),
    );
    place.copy("../conf", "/app");
    place.copy(".", "/app");
    place.enter(Some(&"/app".into()));
    for (path, expected) in [
        ("/etc/a.yaml", Some("stack/a.yaml")),
        ("/etc/./b.yaml", Some("conf/b.yaml")),
        ("a.yaml", Some("stack/a.yaml")),
        ("../app/b.yaml", Some("conf/b.yaml")),
        ("/etcetera/b.yaml", None),
        ("/host/b.yaml", None),
        (&format!("{absolute}/b.yaml"), None),
    ] {
        assert_eq!(place.read(path).as_deref(), expected, "{path}");
    }
    let place = place.with_folders(&[(absolute, root.path().join("conf"))]);
    assert_eq!(place.read("/host/b.yaml").unwrap(), "conf/b.yaml");
}

#[test]
fn a_model_path_holds_what_the_files_put_there() {
    let (root, mut place) = container();
    let cached = format!("/hub/models--acme--chat/snapshots/{COMMIT}");
    place.mount("-v", &format!("../draft:/draft,/srv/m:/m,{cached}:/chat"));
    run(
        &mut place,
        "uvx hf download --quiet acme/a --revision=v1 --local-dir /m/a/",
    );
    run(&mut place, "hf download acme/b b.gguf --local-dir /m");
    run(&mut place, "git clone https://huggingface.co/acme/c /m/c");
    run(
        &mut place,
        "python -c snapshot_download('acme/d',local_dir='/m/d',revision='v2')",
    );
    run(
        &mut place,
        "python -c snapshot_download('acme/e',local_dir='/m/e',revision=r)",
    );
    run(&mut place, "hf download acme/f --local-dir /m/both");
    run(&mut place, "hf download acme/g --local-dir /m/both");
    for (path, expected) in [
        ("/m/a", "acme/a@v1:"),
        ("/m/a/mtp", "acme/a@v1:mtp"),
        ("/m/b.gguf", "acme/b@:b.gguf"),
        ("/m/c", "acme/c@:"),
        ("/m/d", "acme/d@v2:"),
        ("/m/e", "Unknown"),
        ("/m/both", "Unknown"),
        ("/chat", &format!("acme/chat@{COMMIT}:")),
        (&cached, &format!("acme/chat@{COMMIT}:")),
        (
            "/draft",
            &format!("Folder({:?})", root.path().join("draft")),
        ),
        ("acme/chat", "Named"),
        ("s3://acme/chat", "Unknown"),
    ] {
        assert_eq!(held(&place, path), expected, "{path}");
    }
    assert_eq!(place.names_of("/m/x"), ["/m/x", "/srv/m/x"]);
}
