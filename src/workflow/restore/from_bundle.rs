//! A restore whose record and files come from a bundle. It writes only inside the pair's folder.

use std::path::Path;

use super::conclude::{Restoration, Restore, not_confirmed};
use crate::audit::{CheckpointCache, ModelEntry, holds_a_secret};
use crate::error::{Error, Result};
use crate::finding::{Code, Finding, Side};
use crate::pair::{RESTORED_FOLDER, Reference};
use crate::record::Record;
use crate::record::artifacts::Artifacts;
use crate::record::availability::RecordedModel;
use crate::record::bundle::{Bundle, Unpacked};
use crate::source::{Origin, Restored};
use crate::support::atomic;
use crate::support::digest::Digest;

pub fn from_bundle(restore: Restore, bundle: &Bundle) -> Result<Restoration> {
    let unpacked = bundle.unpack(&restore.ledger.folder)?;
    let original = &bundle.stored.record;
    let mut record = bundle.stored.record.restored(true);
    let mut findings = Vec::new();
    let mut to_place = Vec::new();
    // A folder may be looked at again after it is filled, so what is seen now is not kept.
    let checkpoints = CheckpointCache::new(restore.checkpoints.hub);
    for (side, model) in original.deployment.models() {
        let recorded = RecordedModel {
            checkpoints: &checkpoints,
            ..restore.recorded_model(side, model)
        };
        if !bundle.manifest.weights.contains(&side) {
            findings.extend(without_weights(&recorded));
        } else if matches!(model.origin, Origin::Hub { .. }) {
            to_place.push(side);
        } else if !matches!(recorded.fault(), Ok(None)) {
            record
                .deployment
                .relocate(&model.origin, &own_folder(model));
            to_place.push(side);
        }
    }
    let placed = record.clone();
    restore.conclude(record, findings, Some(&unpacked), |ledger| {
        save_copies(&unpacked, &placed, &ledger.folder)?;
        if !to_place.is_empty()
            || placed
                .deployment
                .named_files
                .iter()
                .any(|named| !named.is_empty())
        {
            let ignore = Restored::of(&ledger.folder).folder.join(".gitignore");
            atomic::replace(&ignore, b"*\n")
                .map_err(|cause| Error::disk("write", &ignore, cause))?;
        }
        let models = placed
            .deployment
            .models()
            .filter(|(side, _)| to_place.contains(side));
        models
            .into_iter()
            .try_for_each(|(side, model)| place(&unpacked, side, model, &ledger.folder))
    })
}

/// A model that is known to be wrong or gone stops the restore. One that is out of reach does not,
/// since a bundle is for machines that reach nothing.
fn without_weights(recorded: &RecordedModel) -> Option<Finding> {
    let RecordedModel { side, model, .. } = *recorded;
    let is_a_folder = matches!(model.origin, Origin::Folder { .. });
    let unsure = |why: &str| {
        Some(not_confirmed(
            side,
            model,
            &format!("the bundle lacks its weights, and {why}"),
        ))
    };
    let hub = recorded.checkpoints.hub.offline();
    let cached = RecordedModel {
        checkpoints: &CheckpointCache::new(&hub),
        ..*recorded
    };
    if !is_a_folder && cached.is_at_hand() && matches!(cached.fault(), Ok(None)) {
        return None;
    }
    match recorded.fault() {
        Ok(Some(fault)) if fault.code == Code::Gone && is_a_folder => {
            unsure("there is no such folder")
        }
        Ok(Some(fault)) if fault.code == Code::Gone => Some(Finding {
            help: "the bundle lacks its weights; use one that was exported --with-target, or add \
                   --offline to go on without them"
                .to_owned(),
            ..fault
        }),
        Ok(None) if !is_a_folder && recorded.checkpoints.hub.is_offline() => {
            unsure("they are not cached")
        }
        Ok(fault) => fault,
        Err(_) => unsure("the hub cannot be asked"),
    }
}

/// Named after its files, so that restoring it again finds the same place. It keeps its last name,
/// which an engine may go by.
fn own_folder(model: &ModelEntry) -> Origin {
    let files = model
        .files
        .iter()
        .map(|(name, file)| format!("{name} {}\n", file.digest));
    let digest = Digest::sha256(files.collect::<String>().as_bytes());
    let written = model.origin.in_full().replace('\\', "/");
    let name = Path::new(&written).file_name().unwrap_or("model".as_ref());
    Origin::Folder {
        path: format!(
            "{}/{:.12}/{}",
            RESTORED_FOLDER,
            digest.hex(),
            name.display()
        ),
    }
}

fn save_copies(unpacked: &Unpacked, record: &Record, pair_folder: &Path) -> Result<()> {
    let copies = record.deployment.models().flat_map(|(side, model)| {
        let saved = model.files.iter().filter(|(_, file)| file.saved);
        saved.filter_map(move |(name, _)| {
            unpacked
                .read(side, name)
                .filter(|bytes| !holds_a_secret(name, bytes))
        })
    });
    let named = record.deployment.named_files.iter().flatten().enumerate();
    let templates = named.flat_map(|(index, named)| {
        let saved = named.files.iter().filter(|(_, file)| file.saved);
        saved.filter_map(move |(name, _)| unpacked.read_named(index, name))
    });
    copies
        .chain(templates)
        .chain(unpacked.prompts())
        .try_for_each(|bytes| Artifacts { pair_folder }.save(&bytes))
}

fn place(unpacked: &Unpacked, side: Side, model: &ModelEntry, pair_folder: &Path) -> Result<()> {
    let restored = Restored::of(pair_folder);
    match (model.origin.reference(pair_folder)?, &model.origin) {
        (Reference::Hub { repo, .. }, Origin::Hub { commit, .. }) => {
            unpacked.move_to(side, &restored.snapshot(&repo, commit))?;
            let files = model
                .files
                .iter()
                .map(|(name, file)| (name, file.size, &file.digest));
            restored.list(&repo, commit, files)
        }
        (_, origin) => {
            let mut path = pair_folder.join(origin.in_full());
            if model.gguf().is_some() {
                path.pop();
            }
            unpacked.move_to(side, &path)
        }
    }
}
