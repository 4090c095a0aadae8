//! Files that torch saved, held against their safetensors twins; and the same files, broken.

use std::ops::Range;
use std::sync::Mutex;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use safetensors::SafeTensors;

use super::directory::Directory;
use super::{File, Flaw, Parsed, list, pickle};
use crate::checkpoint::TensorInfo;
use crate::support::fuzz;

const ASSORTED: [&str; 3] = [
    "assorted.bin",
    "assorted-protocol-4.bin",
    "assorted-repacked.bin",
];

fn fixture(name: &str) -> Vec<u8> {
    fuzz::fixture(&format!("fixtures/torch/{name}"))
}

/// What `work` gives, and the ranges that it read.
fn reading<T>(bytes: &[u8], work: impl FnOnce(&File) -> T) -> (T, Vec<Range<u64>>) {
    let reads = Mutex::new(Vec::new());
    let result = work(&File {
        size: bytes.len() as u64,
        read_range: &|range| {
            reads.lock().unwrap().push(range.clone());
            Ok(part(bytes, &range).to_vec())
        },
    });
    (result, reads.into_inner().unwrap())
}

fn part<'a>(bytes: &'a [u8], range: &Range<u64>) -> &'a [u8] {
    &bytes[range.start as usize..range.end as usize]
}

fn tensors(bytes: &[u8]) -> Parsed<Vec<(String, TensorInfo)>> {
    reading(bytes, |file| list(file, 0)).0
}

fn pickle_of(bytes: &[u8]) -> Vec<u8> {
    let read = |file: &File| Directory::read(file)?.get("data.pkl").unwrap().read(file);
    reading(bytes, read).0.unwrap().1
}

fn position(bytes: &[u8], wanted: &[u8]) -> usize {
    bytes
        .windows(wanted.len())
        .position(|window| window == wanted)
        .unwrap()
}

#[track_caller]
fn assert_unread<T: std::fmt::Debug>(result: Parsed<T>, cause: &str) {
    let is_expected = matches!(&result, Err(Flaw::Unread(said)) if said.contains(cause));
    assert!(is_expected, "no `{cause}` in {result:?}");
}

#[test]
fn every_tensor_has_the_type_shape_and_bytes_of_its_twin() {
    let models = [("target.bin", "target"), ("head.bin", "head")];
    for (file, twin) in models
        .into_iter()
        .chain(ASSORTED.map(|file| (file, "assorted")))
    {
        let bytes = fixture(file);
        let twin = fixture(&format!("{twin}.safetensors"));
        let listed = tensors(&bytes).unwrap();
        let twin = SafeTensors::deserialize(&twin).unwrap();
        assert_eq!(listed.len(), twin.len(), "{file}");
        for (name, info) in listed {
            let expected = twin.tensor(&name).unwrap();
            assert_eq!(info.dtype, expected.dtype().into(), "{file} {name}");
            assert_eq!(info.shape, expected.shape(), "{file} {name}");
            assert_eq!(info.is_scattered(), name.starts_with("scattered"), "{name}");
            if !info.is_scattered() {
                assert_eq!(part(&bytes, &info.bytes), expected.data(), "{file} {name}");
            }
        }
    }
}

#[test]
fn many_storages_take_no_more_reads_than_the_directory_and_the_pickle() {
    let (listed, reads) = reading(&fixture("target.bin"), |file| list(file, 0));
    assert_eq!((listed.unwrap().len(), reads.len()), (75, 4));
}

#[test]
fn a_changed_pickle_or_local_header_is_damage() {
    let sound = fixture("head.bin");
    for place in [
        position(&sound, b"fc.weight"),
        position(&sound, b"head/data/0") - 30,
    ] {
        let mut bytes = sound.clone();
        bytes[place] ^= 1;
        assert!(matches!(tensors(&bytes), Err(Flaw::Damaged(_))));
    }
}

#[test]
fn an_archive_that_claims_too_much_is_not_followed() {
    let sound = fixture("head.bin");
    let end = position(&sound, b"PK\x06\x06");
    for (field, cause) in [(32, "zip entries"), (40, "of zip directory")] {
        let mut bytes = sound.clone();
        bytes[end + field..][..8].fill(0xFF);
        assert_unread(tensors(&bytes), cause);
    }
}

#[test]
fn each_limit_stops_a_pickle() {
    let long_name = [b"X\x00\x08\0\0".to_vec(), vec![b'a'; 2048]].concat();
    let axes = b"ctorch._utils\n_rebuild_tensor_v2\n\
        ((\x8c\x07storagectorch\nByteStorage\n\x8c\x010NK\x01tQK\0(";
    for (pickle, cause) in [
        (b"\x80\x02".repeat(4_000_001), "opcodes"),
        (b"N".repeat(70_000), "stack"),
        ([b"N".to_vec(), b"\x94".repeat(1_000_001)].concat(), "memo"),
        (b"(".repeat(65), "nesting"),
        (long_name, "one name"),
        (
            [axes, &b"K\x01".repeat(17)[..], b"t)NNtR."].concat(),
            "axes",
        ),
    ] {
        assert_unread(pickle::state_dict(&pickle), cause);
    }
}

#[test]
fn references_are_never_expanded() {
    let doubling = [&b"Nq\0"[..], &b"h\0\x86q\0".repeat(100_000), b"."].concat();
    assert_unread(pickle::state_dict(&doubling), "not a dictionary");
    let holding_itself = b"}q\0\x8c\x01ah\0s.";
    assert_unread(pickle::state_dict(holding_itself), "`a` is something else");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2048, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_file_that_is_cut_anywhere_is_damaged(file in select(&ASSORTED[..2]), cut: Index) {
        let bytes = fixture(file);
        let result = tensors(&bytes[..cut.index(bytes.len())]);
        prop_assert!(matches!(result, Err(Flaw::Damaged(_))));
    }
}

#[test]
fn fuzz_zip_archives() {
    fuzz::run(&ASSORTED.map(fixture), |_, bytes| {
        let listing = tensors(bytes);
        for (_, info) in listing.iter().flatten() {
            assert!((info.bytes.start..=bytes.len() as u64).contains(&info.bytes.end));
        }
        listing.is_ok()
    });
}

/// Apart from their archives, whose checksums would turn them away.
#[test]
fn fuzz_pickles() {
    fuzz::run(
        &ASSORTED.map(|file| pickle_of(&fixture(file))),
        |_, bytes| {
            let views = pickle::state_dict(bytes);
            let stored = 64..64 + 96;
            for view in views.iter().flat_map(|views| views.values()) {
                if let Some(range) = view.bytes_within(&stored).filter(|range| !range.is_empty()) {
                    let bits = view.shape.iter().product::<usize>() * view.dtype.bitsize();
                    assert_eq!(range.end - range.start, bits as u64 / 8);
                    assert!(stored.start <= range.start && range.end <= stored.end);
                }
            }
            views.is_ok()
        },
    );
}
