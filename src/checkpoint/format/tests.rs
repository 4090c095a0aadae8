//! Every format, against the weights that its own library reads from the same tensors.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::Path;

use safetensors::SafeTensors;
use serde::Deserialize;
use serde_json::Value;

use super::ggml::Repacking;
use super::rows::Rows;
use super::{Formats, Packing, Piece, Storage};
use crate::checkpoint::container::gguf::header::Header;
use crate::checkpoint::conversion::Conversion;
use crate::checkpoint::dtype::Dtype;
use crate::checkpoint::json::JsonFile;
use crate::checkpoint::spec::{Expected, axis};
use crate::checkpoint::tensors::{TensorInfo, Tensors};
use crate::finding::{Document, Side};
use crate::support::{fuzz, shared};

#[derive(Deserialize)]
struct Entry {
    weight: String,
    by_input: bool,
    config: Value,
}

struct Case {
    expected: Expected,
    packings: Vec<Packing>,
    tensors: Tensors,
    file: Vec<u8>,
    unpacked: Vec<f32>,
}

fn packings(config: &Value) -> Option<Vec<Packing>> {
    let document = Document {
        side: Side::Target,
        file: String::new(),
        title: String::new(),
        text: config.to_string(),
        verbatim: true,
        line_ends: Default::default(),
    };
    let root = JsonFile::parse(document).ok()?.root();
    let mut holders = [root.section("text_config"), Some(root)]
        .into_iter()
        .flatten();
    let settings = holders.find_map(|own| own.section("quantization_config"))?;
    Some(super::packings(settings.text("quant_method")?, &settings).unwrap())
}

fn info(dtype: safetensors::Dtype, shape: &[usize], start: usize) -> TensorInfo {
    let size = shape.iter().product::<usize>() * dtype.bitsize() / 8;
    TensorInfo {
        conversion: Conversion::NONE,
        dtype: dtype.into(),
        shape: shape.to_vec(),
        shard: 0,
        bytes: start as u64..(start + size) as u64,
    }
}

fn cases() -> Vec<Case> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/families/modules");
    let read = |file| fs::read(folder.join(file)).unwrap();
    let file = read("stored.safetensors");
    let (header, listed) = SafeTensors::read_metadata(&file).unwrap();
    let by_name = listed.tensors().into_iter().map(|(name, own)| {
        let start = 8 + header + own.data_offsets.0;
        (name, info(own.dtype, &own.shape, start))
    });
    let tensors = Tensors {
        shards: Vec::new(),
        by_name: by_name.collect(),
    };
    let unpacked = read("unpacked.safetensors");
    let unpacked = SafeTensors::deserialize(&unpacked).unwrap();
    let case = |entry: Entry| {
        let view = unpacked.tensor(&entry.weight).unwrap();
        let mut axes = Vec::from_iter(view.shape().iter().map(|size| axis(*size, &[])));
        if entry.by_input {
            axes.swap(1, 2);
        }
        let values = view.data().as_chunks::<4>().0.iter();
        Case {
            expected: Expected {
                is_by_input: entry.by_input,
                ..Expected::new(entry.weight, &axes)
            },
            packings: packings(&entry.config).unwrap(),
            tensors: tensors.clone(),
            file: file.clone(),
            unpacked: values.map(|bytes| f32::from_le_bytes(*bytes)).collect(),
        }
    };
    let entries: Vec<Entry> = serde_json::from_slice(&read("modules.json")).unwrap();
    entries.into_iter().map(case).collect()
}

impl Case {
    fn formats(&self) -> Formats<'_> {
        Formats {
            tensors: &self.tensors,
            packings: Some(&self.packings),
        }
    }

    fn storage(&self) -> Storage {
        let storage = self.formats().expected(&self.expected);
        storage.map_err(|own| own.cause).unwrap().unwrap()
    }

    /// Asserts that these rows are read from the pieces named for them, and are those given.
    fn assert_reads(&self, rows: Range<usize>, expected: &[f32]) {
        let name = &self.expected.name;
        let storage = self.storage();
        let pieces = storage.pieces(rows.clone());
        let fetch = |piece: &Piece| {
            assert!(pieces.contains(piece), "{name}");
            Ok(self.file[piece.bytes.start as usize..piece.bytes.end as usize].to_vec())
        };
        let read = storage.read(rows.clone(), &fetch).unwrap();
        assert_eq!(rows.len() * read.columns, expected.len(), "{name}");
        for (row, expected) in expected.chunks(read.columns).enumerate() {
            for column in 0..read.columns {
                let input = read
                    .inputs
                    .as_ref()
                    .map_or(column, |all| all[column] as usize);
                let (ours, theirs) = (read.weight(row, column), expected[input]);
                let is_close = (ours - theirs).abs() <= 1e-6 * theirs.abs();
                assert!(is_close, "{name} [{row}, {input}]: {ours} for {theirs}");
            }
        }
    }

    /// The names of its tensors that a run reads.
    fn names(&self) -> Vec<String> {
        let storage = self.storage();
        let pieces = storage.pieces(storage.rows());
        let all = self.tensors.by_name.iter();
        let own = all.filter(|(_, info)| pieces.iter().any(|piece| piece.bytes == info.bytes));
        own.map(|(name, _)| name.clone()).collect()
    }
}

#[test]
fn any_rows_of_each_format_are_what_its_library_unpacks() {
    for case in cases() {
        let storage = case.storage();
        let all = storage.rows();
        let columns = storage.values.columns;
        for rows in [all.clone(), 1..2, all.end / 3..all.end - 1] {
            let expected = &case.unpacked[rows.start * columns..rows.end * columns];
            case.assert_reads(rows, expected);
        }
        // An audit in outline knows no shapes.
        let unguided = case.formats().storage(&case.expected.name);
        assert!(unguided.err().is_none_or(|own| own.fault.is_none()));
    }
}

#[test]
fn each_type_of_block_is_what_llama_cpps_package_unpacks() {
    let file = fuzz::fixture("fixtures/gguf/blocks.gguf");
    let part = |bytes: Range<u64>| file[bytes.start as usize..bytes.end as usize].to_vec();
    let header = Header::read(file.len() as u64, &|bytes| Ok(part(bytes))).unwrap();
    let (pairs, _) = header.tensors.as_chunks();
    assert_eq!(pairs.len(), 13);
    for [blocks, unpacked] in pairs {
        let Dtype::Blocks(kind) = blocks.dtype else {
            panic!("{} is not in blocks", blocks.name)
        };
        let columns = blocks.shape[1];
        let repacking = Repacking::of(kind).unwrap();
        let rows: Rows<Vec<u8>> = repacking.rows(kind, &part(blocks.bytes.clone()), columns);
        let unpacked = part(unpacked.bytes.clone());
        for (at, theirs) in unpacked.as_chunks().0.iter().enumerate() {
            let (ours, theirs) = (
                rows.weight(at / columns, at % columns),
                f32::from_le_bytes(*theirs),
            );
            // Codes of four bits are centred, which moves a rounding into their offset.
            let most = if ["Q4_1", "Q4_K"].contains(&kind.name) {
                1e-6
            } else {
                0.0
            };
            assert!(
                (ours - theirs).abs() <= most,
                "{} at {at}: {ours} for {theirs}",
                kind.name
            );
        }
    }
}

#[test]
fn no_format_is_read_with_a_tensor_missing_or_cut_short() {
    for mut case in cases() {
        for name in case.names() {
            let whole = case.tensors.by_name.remove(&name).unwrap();
            let is_read = |case: &Case| case.formats().expected(&case.expected).is_ok();
            // Symmetric GPTQ needs no zero points, and no index of groups that are in order.
            let may_lack = name.ends_with("qzeros") || name.ends_with("g_idx");
            let is_needed = name.contains("asymmetric.qzeros")
                || (name.contains("reordered") && name.ends_with("g_idx"));
            assert!((may_lack && !is_needed) || !is_read(&case), "no {name}");

            let mut longer = whole.clone();
            longer.shape.insert(0, 2);
            case.tensors.by_name.insert(name.clone(), longer);
            assert!(!is_read(&case), "misshapen {name}");
            case.tensors.by_name.insert(name, whole);
        }
    }
}

#[test]
fn rows_and_columns_move_with_their_scales_or_not_at_all() {
    let mut refused = Vec::new();
    for mut case in cases() {
        let storage = case.storage();
        let [height, width] = storage.shape()[..] else {
            continue;
        };
        let rows = Vec::from_iter((0..height).step_by(2).chain((1..height).step_by(2)));
        let columns = Vec::from_iter((width / 2..width).chain(0..width / 2));
        let mut expected = Vec::new();
        for row in &rows {
            expected.extend(columns.iter().map(|own| case.unpacked[row * width + own]));
        }
        let Some(permutations) = storage.permutations([rows, columns]) else {
            refused.push(case.expected.name);
            continue;
        };
        for permutation in permutations {
            let Range { start, end } = permutation.part.whole().bytes;
            let bytes = &mut case.file[start as usize..end as usize];
            let moved = permutation.apply(bytes.to_vec());
            bytes.copy_from_slice(&moved);
        }
        case.assert_reads(0..height, &expected);
    }
    // Half of a row is no whole number of their groups.
    let parted = [
        "awq",
        "gptq-v2",
        "gptq-reordered",
        "gptq-8-reordered",
        "nvfp4",
    ];
    assert_eq!(refused, parted.map(|name| format!("{name}.weight")));
}

#[test]
fn every_quantised_weight_of_the_published_models_has_a_storage() {
    #[derive(Deserialize)]
    struct Listed {
        dtype: safetensors::Dtype,
        shape: Vec<usize>,
    }
    let Some(corpus) = shared::find("corpus") else {
        return;
    };
    let mut found = 0;
    for folder in fs::read_dir(corpus.join("models")).unwrap() {
        let folder = folder.unwrap().path();
        let read = |file| fs::read(folder.join(file)).unwrap();
        let config = serde_json::from_slice(&read("config.json")).unwrap_or_default();
        let Some(packings) = packings(&config) else {
            continue;
        };
        let listed: BTreeMap<String, Listed> =
            serde_json::from_slice(&read("tensors.json")).unwrap();
        let by_name = listed.into_iter();
        let tensors = Tensors {
            shards: Vec::new(),
            by_name: by_name
                .map(|(name, own)| (name, info(own.dtype, &own.shape, 0)))
                .collect(),
        };
        let formats = Formats {
            tensors: &tensors,
            packings: Some(&packings),
        };
        for name in tensors.coded_weights() {
            let cause = formats.storage(&name).err().map(|own| own.cause);
            assert_eq!(cause, None, "{}", folder.display());
            found += 1;
        }
    }
    assert!(found > 1000, "{found}");
}
