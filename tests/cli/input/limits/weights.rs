//! safetensors files, torch's zip archives and pickles, and GGUF files.

use serde_json::json;

use super::{check_with, hold_to_the_manual, resize, run, zeros};
use crate::support::model::Tensor;
use crate::support::tiny::eagle3;
use crate::support::{Project, Run};

const ZIP64_END: &[u8] = b"PK\x06\x06";

fn header(length: usize, text: &str) -> Vec<u8> {
    [&(length as u64).to_le_bytes(), text.as_bytes()].concat()
}

fn with_shards(project: &Project, count: usize, bytes: &[u8], size: usize) -> Run {
    for number in 0..count {
        let file = format!("draft/{number}.safetensors");
        project.write(&file, bytes);
        resize(project, &file, size as u64);
    }
    run(project, "check")
}

fn with_tensor(project: &Project, name: &str, shape: &[usize]) -> Run {
    project.save(
        "draft",
        &eagle3().with_tensor(name, Tensor::filled(shape, 0.0)),
    );
    run(project, "check")
}

fn with_torch_file(project: &Project, bytes: &[u8]) -> Run {
    project.remove("draft/model.safetensors");
    check_with(project, "draft/pytorch_model.bin", bytes)
}

fn with_directory_claiming_too_much(project: &Project, field: usize) -> Run {
    let path = crate::support::repository_path("fixtures/torch/head.bin");
    let mut bytes = std::fs::read(path).unwrap();
    let end = bytes.windows(4).position(|w| w == ZIP64_END).unwrap();
    bytes[end + field..][..8].fill(0xFF);
    with_torch_file(project, &bytes)
}

/// An archive with no checksums or padding, of a pickle and so many empty storages.
fn with_pickle(project: &Project, pickle: &[u8], storages: usize) -> Run {
    let short = |number: usize| (number as u16).to_le_bytes();
    let long = |number: usize| (number as u32).to_le_bytes();
    let storage = |key| (format!("a/data/{key}"), &[][..]);
    let entries = (0..storages)
        .map(storage)
        .chain([("a/data.pkl".to_owned(), pickle)]);
    let mut bytes = Vec::new();
    let mut directory = Vec::new();
    for (name, data) in entries {
        let size = long(data.len());
        let common = [&[0; 14][..], &size, &size, &short(name.len()), &[0; 2]].concat();
        let offset = long(bytes.len());
        let name = name.as_bytes();
        directory.extend([b"PK\x01\x02\0\0", &common[..], &[0; 10], &offset, name].concat());
        bytes.extend([b"PK\x03\x04", &common[..], name, data].concat());
    }
    let place = [long(directory.len()), long(bytes.len())].concat();
    let end = [
        b"PK\x05\x06",
        &[0; 6][..],
        &short(storages + 1),
        &place,
        &[0; 2],
    ]
    .concat();
    with_torch_file(project, &[bytes, directory, end].concat())
}

fn with_opcodes(project: &Project, first: &[u8], repeated: &[u8], times: usize) -> Run {
    with_pickle(project, &[first, &repeated.repeat(times), b"."].concat(), 0)
}

/// A dictionary of empty tensors, each with a storage of its own.
fn state_dict(tensors: usize) -> Vec<u8> {
    let tensor = |key: usize| {
        let name = [
            b"\x8c",
            &[key.to_string().len() as u8][..],
            key.to_string().as_bytes(),
        ]
        .concat();
        let call = b"ctorch._utils\n_rebuild_tensor_v2\n((\x8c\x07storagectorch\nByteStorage\n";
        [&name[..], call, &name, b"NK\0tQK\0K\0\x85K\x01\x85NNtRs"].concat()
    };
    [
        b"}".to_vec(),
        (0..tensors).flat_map(tensor).collect(),
        b".".to_vec(),
    ]
    .concat()
}

/// A file of 8 GiB that claims so many keys, and has zeros after `first_key`.
fn with_gguf(project: &Project, keys: u64, first_key: &[&[u8]]) -> Run {
    let start = [&b"GGUF\x03\0\0\0"[..], &[0; 8], &keys.to_le_bytes()];
    project.write("d.gguf", [&start, first_key].concat().concat());
    resize(project, "d.gguf", 8 << 30);
    run(project, "check --target acme/tiny --draft d.gguf")
}

#[test]
fn each_limit_on_weights_holds() {
    hold_to_the_manual(
        "Weights",
        &[
            ("Weight files", 3, |p| {
                let map = serde_json::Map::from_iter(
                    (0..10_001).map(|n| (n.to_string(), json!(n.to_string()))),
                );
                map.keys()
                    .for_each(|name| p.write(&format!("draft/{name}"), ""));
                check_with(
                    p,
                    "draft/model.safetensors.index.json",
                    json!({"weight_map": map}).to_string(),
                )
            }),
            ("Tensors", 3, |p| {
                let bytes = header(2 * 500_000 + 1, &zeros(500_000));
                with_shards(p, 4, &bytes, bytes.len())
            }),
            ("Bytes in a safetensors header", 1, |p| {
                with_shards(p, 1, &header(7 << 30, "{"), 8 << 30)
            }),
            ("All the headers of a model", 3, |p| {
                with_shards(p, 40, &header(99_000_000, "{"), 1 << 30)
            }),
            ("Bytes in a tensor's name", 1, |p| {
                with_tensor(p, &"a".repeat(1025), &[1])
            }),
            ("Axes of a tensor", 1, |p| with_tensor(p, "a", &[1; 17])),
            ("Values in a tensor, with its empty axes left out", 3, |p| {
                with_tensor(p, "fc.weight", &[0, 1 << 62, 1 << 62])
            }),
            ("Entries in a torch file's zip", 3, |p| {
                with_directory_claiming_too_much(p, 32)
            }),
            ("Its directory", 3, |p| {
                with_directory_claiming_too_much(p, 40)
            }),
            ("Its entries that torch did not lay out", 3, |p| {
                with_pickle(p, &state_dict(4097), 4097)
            }),
            ("Its pickle", 3, |p| with_opcodes(p, b"", b"N", 16 << 20)),
            ("Tensors in a pickle", 3, |p| {
                with_opcodes(p, b"}", b"NNs", 200_001)
            }),
            ("Opcodes in a pickle", 3, |p| {
                with_opcodes(p, b"", b"\x80\x02", 4_000_001)
            }),
            ("Values on its stack", 3, |p| {
                with_opcodes(p, b"", b"N", 65_537)
            }),
            ("Values in its memo", 3, |p| {
                with_opcodes(p, b"N", b"\x94", 1_000_001)
            }),
            ("Its nesting", 3, |p| with_opcodes(p, b"", b"(", 65)),
            ("Bytes in a GGUF header", 3, |p| {
                with_gguf(p, 1, &[&(1u64 << 32).to_le_bytes()])
            }),
            ("Its keys and tensors", 3, |p| with_gguf(p, 100_001, &[])),
            ("Values in its lists", 3, |p| {
                let list_of_bytes = [9, 0, 0, 0, 0, 0, 0, 0];
                with_gguf(
                    p,
                    1,
                    &[&[0; 8], &list_of_bytes, &4_000_001u64.to_le_bytes()],
                )
            }),
        ],
    );
}
