//! The runtime's insides, against other implementations and against itself.

#[path = "../../../tests/cli/support/seeded.rs"]
mod cases;
mod draft_length;
mod families;
mod golden;
mod modes;
mod rollback;

use std::path::PathBuf;

use super::backend::cpu::Cpu;
use super::backend::cuda::tests::gpu;
use super::{BackendRef, Decoder, Draft, Runnable, Stop};
use crate::audit::Audit;
use crate::pair::{Pair, Reference};
use crate::source::Hub;
use crate::trial::served;

/// The CPU, and the GPU on the stand-in driver.
fn backends() -> impl Iterator<Item = BackendRef> {
    [&Cpu as BackendRef].into_iter().chain(gpu())
}

fn repository_path(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn audit_of(pair: Pair) -> Audit {
    Audit::gather(&Hub::from_environment(false), pair).unwrap()
}

/// Each is a folder under `fixtures/families`. With no draft it is the target's MTP layer.
fn seeded(target: &str, draft: Option<&str>) -> Audit {
    audit_of(seeded_pair(target, draft))
}

fn seeded_pair(target: &str, draft: Option<&str>) -> Pair {
    let reference = |folder: &str| {
        let path = repository_path(&format!("fixtures/families/{folder}"));
        Reference::parse(path.to_str().unwrap()).unwrap()
    };
    Pair::unnamed(reference(target), draft.map(reference))
}

fn runnables(audit: &Audit) -> [Runnable<'_>; 2] {
    let [mut target, mut draft] =
        [&audit.target, &audit.draft].map(|s| Runnable::new(&s.checkpoint, &s.source).unwrap());
    served::configure(audit, &mut target, &mut draft);
    [target, draft]
}

fn load(audit: &Audit, backend: BackendRef) -> (Decoder, Draft) {
    let [target, draft] = runnables(audit);
    let target = target.open(backend).unwrap().load_target().unwrap();
    let draft = draft
        .open(backend)
        .unwrap()
        .load_draft(&target.embeddings)
        .unwrap();
    (target, draft)
}

fn stop_after(max_new_tokens: usize) -> Stop {
    Stop {
        max_new_tokens,
        ids: Default::default(),
    }
}
