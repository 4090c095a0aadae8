//! How far a pass has come, and what is saved of it so that another process can go on from there.

use std::collections::BTreeMap;
use std::env;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::sync::Arc;

use super::kept::{self, Kept};
use super::saved::Saved;
use super::wanted::Wanted;
use crate::error::Result;
use crate::runtime::backend::Buffer;
use crate::runtime::opened::Opened;
use crate::runtime::reading::{Choices, FINAL};
use crate::runtime::weights::inspection::Examined;
use crate::support::digest::Digest;

const BETWEEN_LAYERS: &str = "residual";
const FINISHED: &str = "choices";

pub struct Progress {
    pub needed: Wanted,
    /// More than that where it is saved, and so may serve other drafts.
    wanted: Wanted,
    pub first_rows: Vec<Vec<usize>>,
    /// At the taps that are needed, as far as the pass has come.
    pub kept: BTreeMap<usize, Arc<Kept>>,
    saved: Option<Saved>,
}

pub enum Stage {
    Start,
    /// Before the layer with this number: the residual, and what is carried.
    Before(usize, Buffer, BTreeMap<String, Buffer>),
    /// For each text.
    Finished(Vec<Choices>),
}

/// The next layer, and the name and columns of the residual and of each thing that is carried.
type BetweenLayers = (usize, Vec<(String, usize)>, Examined);

impl Progress {
    /// Only a hub target's pass is saved: a folder has no commit to show that it is unchanged.
    pub fn new(target: &Opened, needed: Wanted, to_save: Option<Wanted>) -> Self {
        let folder = target.runnable.source.own_folder();
        let found = to_save.zip(folder).and_then(|(fresh, folder)| {
            Saved::find(
                &folder.join("states"),
                &identity(target).ok()?,
                &needed,
                fresh,
            )
        });
        let (saved, wanted) = found.unzip();
        // Now too, or passes that never finish would pile up.
        saved.iter().for_each(|saved| trim(saved, target));
        Self {
            wanted: wanted.unwrap_or_else(|| needed.clone()),
            first_rows: needed.first_rows(),
            needed,
            kept: BTreeMap::new(),
            saved,
        }
    }

    /// Takes up what was saved, if all of it that is needed is sound.
    pub fn restore(&mut self, target: &Opened) -> Option<Stage> {
        let saved = self.saved.as_ref()?;
        let (stage, examined) = match saved.read(FINISHED) {
            Some(((choices, examined), _)) => (Stage::Finished(choices), examined),
            None => self.between_layers(target)?,
        };
        let last = match stage {
            Stage::Before(layer, ..) => layer,
            _ => FINAL,
        };
        let read = |tap: usize| {
            let (columns, bytes) = saved.read(&file_of(tap))?;
            let rows = self.wanted.kept_rows(tap, &self.first_rows);
            Some((tap, Arc::new(Kept::restore(&rows, columns, bytes)?)))
        };
        let taps = self.needed.taps().filter(|tap| *tap <= last);
        let Some(kept) = taps.map(read).collect() else {
            // Or it would hide the progress of the pass that starts again.
            saved.remove(FINISHED);
            return None;
        };
        self.kept = kept;
        if let Some(inspection) = &target.weights.inspection {
            *inspection.tensors() = examined;
        }
        Some(stage)
    }

    fn between_layers(&self, target: &Opened) -> Option<(Stage, Examined)> {
        let (header, bytes) = self.saved.as_ref()?.read(BETWEEN_LAYERS)?;
        let (layer, matrices, examined): BetweenLayers = header;
        let rows = self.needed.tokens();
        let mut values = kept::from_bytes(&bytes);
        let mut read = matrices.into_iter().map(|(name, columns)| {
            let own = Vec::from_iter(values.by_ref().take(rows * columns));
            let buffer = Buffer::new(target.weights.backend, [rows, columns], own);
            Some((name, buffer.ok()?))
        });
        let (_, residual) = read.next()??;
        let carried = read.collect::<Option<_>>()?;
        Some((Stage::Before(layer, residual, carried), examined))
    }

    /// `states` has every row of the pass at this tap.
    pub fn keep(&mut self, tap: usize, states: impl FnOnce() -> Result<Buffer>) -> Result<()> {
        let rows = self.wanted.kept_rows(tap, &self.first_rows);
        if rows.is_empty() {
            return Ok(());
        }
        let kept = Kept::new(&rows, &states()?)?;
        if let Some(saved) = &self.saved {
            saved.write(&file_of(tap), &kept.columns, &kept.bytes);
        }
        if self.needed.taps().any(|own| own == tap) {
            self.kept.insert(tap, Arc::new(kept));
        }
        Ok(())
    }

    pub fn save_before(
        &self,
        target: &Opened,
        layer: usize,
        residual: &Buffer,
        carried: &BTreeMap<String, Buffer>,
    ) -> Result<()> {
        let Some(saved) = &self.saved else {
            return Ok(());
        };
        let mut matrices = Vec::new();
        let mut bytes = Vec::new();
        for (name, matrix) in [(&String::new(), residual)].into_iter().chain(carried) {
            matrices.push((name.clone(), matrix.columns()));
            kept::append(&matrix.to_vec()?, &mut bytes);
        }
        let header: BetweenLayers = (layer, matrices, examined(target));
        saved.write(BETWEEN_LAYERS, &header, &bytes);
        Ok(())
    }

    pub fn save_finished(&self, target: &Opened, choices: &[Choices]) {
        if let Some(saved) = &self.saved {
            saved.write(FINISHED, &(choices, examined(target)), &[]);
            saved.remove(BETWEEN_LAYERS);
        }
    }

    /// Bounds the cache, lets other processes at it, and says where this pass is in it.
    pub fn close(&mut self, target: &Opened) -> Option<PathBuf> {
        let saved = self.saved.take()?;
        trim(&saved, target);
        Some(saved.folder)
    }
}

fn trim(saved: &Saved, target: &Opened) {
    let weights = target.runnable.weights.values();
    saved.trim(weights.map(|own| own.bytes()).sum());
}

fn file_of(tap: usize) -> String {
    match tap {
        FINAL => "final".to_owned(),
        _ => format!("tap-{tap}"),
    }
}

fn examined(target: &Opened) -> Examined {
    let inspection = target.weights.inspection.as_ref();
    inspection.map_or_else(Examined::new, |own| own.tensors().clone())
}

/// All that decides a pass's results, but for its texts.
fn identity(target: &Opened) -> io::Result<String> {
    let runnable = target.runnable;
    let files = runnable.formats.tensors.files();
    let digests = files.iter().map(|name| runnable.source.listed_digest(name));
    let inspection = target.weights.inspection.as_ref();
    let all = (
        runnable.source.origin.in_full(),
        Vec::from_iter(digests),
        // What was downloaded has been checked against those, and what was streamed has not.
        target.is_streamed(),
        runnable.spec,
        runnable.output_head(),
        inspection.map(|own| own.watches_activations),
        target.weights.backend.machine(),
        program()?,
    );
    Ok(Digest::sha256(format!("{all:?}").as_bytes()).to_string())
}

/// The checksum of this program. Its version would not tell one build's arithmetic from another's.
fn program() -> io::Result<u32> {
    let mut file = BufReader::with_capacity(1 << 18, File::open(env::current_exe()?)?);
    let mut hasher = crc32fast::Hasher::new();
    while let bytes @ [_, ..] = file.fill_buf()? {
        hasher.update(bytes);
        let count = bytes.len();
        file.consume(count);
    }
    Ok(hasher.finalize())
}
