//! The two ways in which the hub's API lists a repository.

use serde_json::{Value, json};
use sha1::{Digest, Sha1};

use super::sha256;
use super::wire::Reply;
use crate::support::model::Files;

/// Small, so that every listing has several pages.
const PAGE: usize = 3;

pub fn is_weights(name: &str) -> bool {
    name.ends_with(".safetensors")
}

pub fn object_id(name: &str, bytes: &[u8]) -> String {
    if is_weights(name) {
        sha256(bytes)
    } else {
        hex::encode(Sha1::digest(
            [format!("blob {}\0", bytes.len()).as_bytes(), bytes].concat(),
        ))
    }
}

/// The keys are those of the name, the git blob's id and the LFS digest.
fn item(keys: [&str; 3], (name, bytes): (&String, &Vec<u8>), hides_digests: bool) -> Value {
    let [path, blob, digest] = keys;
    let id = object_id(name, bytes);
    if !is_weights(name) {
        return json!({path: name, blob: id, "size": bytes.len()});
    }
    let id = if hides_digests { "*".repeat(64) } else { id };
    let lfs = json!({digest: id, "size": bytes.len()});
    json!({path: name, blob: "0".repeat(40), "size": bytes.len(), "lfs": lfs})
}

pub fn info(
    name: &str,
    commit: &str,
    files: Option<&Files>,
    is_gated: bool,
    hides_digests: bool,
) -> Reply {
    let sibling = |file| item(["rfilename", "blobId", "sha256"], file, hides_digests);
    let siblings: Value = match files {
        Some(files) => files.iter().map(sibling).collect(),
        None => json!([{"rfilename": "config.json"}]),
    };
    let gated = if is_gated {
        json!("manual")
    } else {
        json!(false)
    };
    let info = json!({"id": name, "sha": commit, "gated": gated, "siblings": siblings});
    Reply::new(200, info.to_string())
}

pub fn tree(files: &Files, query: &str, hides_digests: bool) -> Reply {
    let first = query
        .strip_prefix("cursor=")
        .map_or(0, |n| n.parse().unwrap());
    let entry = |file| {
        let mut item = item(["path", "oid", "oid"], file, hides_digests);
        item["type"] = json!("file");
        item
    };
    let page: Value = files.iter().skip(first).take(PAGE).map(entry).collect();
    let reply = Reply::new(200, page.to_string());
    if first + PAGE < files.len() {
        reply.with("Link", format!("<?cursor={}>; rel=\"next\"", first + PAGE))
    } else {
        reply
    }
}
