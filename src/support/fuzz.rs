//! A seeded mutation fuzzer for the tests. It tries a few hundred inputs, or as many as fit in
//! `DRAFTLOCK_FUZZ_SECONDS`; `DRAFTLOCK_FUZZ_SEED` picks others.

use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};

use fastrand::Rng;

const CASES: u64 = 300;
const NUMBERS: &str = "0 -1 1 2 3 7 64 4096 4097 65536 67108864 67108865 4294967295 4294967296 \
    9223372036854775807 18446744073709551615 1e6 1e12 1e308 0.5 -0.0 NaN -Infinity null true [] {} \"\"";
const PIECES: &str = "\" ' \\ \n \r\n [ ] { } ( ) , : = $ ${ ` # & * - -- --- / .. @ % é İ ß 🦀 \
    \u{feff} \u{1b}[2J \\u0000 \\ud800 \0";
const WORDS: [u64; 7] = [0, 1, 0xFF, 0xFFFF, 0xFFFF_FFFF, i64::MAX as u64, u64::MAX];

pub fn fixture(path: &str) -> Vec<u8> {
    std::fs::read(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Gives `parse` each sample, and then changed copies with the number of their sample. It says
/// whether it accepted one, and panics if something does not hold.
pub fn run(samples: &[impl AsRef<[u8]>], mut parse: impl FnMut(usize, &[u8]) -> bool) {
    let setting = |name| Some(std::env::var(name).ok()?.parse::<u64>().unwrap());
    let time = setting("DRAFTLOCK_FUZZ_SECONDS").map(Duration::from_secs);
    let mut rng = Rng::with_seed(setting("DRAFTLOCK_FUZZ_SEED").unwrap_or(0));
    let samples: Vec<&[u8]> = samples.iter().map(AsRef::as_ref).collect();
    for (number, sample) in samples.iter().enumerate() {
        assert!(parse(number, sample), "sample {number} is refused");
    }
    let began = Instant::now();
    let mut tried = 0;
    let mut accepted = 0;
    while time.map_or(tried < CASES, |time| began.elapsed() < time) {
        let number = rng.usize(..samples.len());
        let mut input = samples[number].to_vec();
        for _ in 0..*rng.choice(&[1, 1, 1, 2, 2, 4, 8]).unwrap() {
            let donor = samples[rng.usize(..samples.len())];
            mutate(&mut input, donor, &mut rng);
        }
        let Ok(is_accepted) = panic::catch_unwind(AssertUnwindSafe(|| parse(number, &input)))
        else {
            let (_, path) = tempfile::NamedTempFile::new().unwrap().keep().unwrap();
            std::fs::write(&path, &input).unwrap();
            panic!("input {tried}, of sample {number}, is in {path:?}");
        };
        tried += 1;
        accepted += u64::from(is_accepted);
    }
    println!("{tried} inputs tried, {accepted} accepted");
    assert!(accepted > 0 && accepted < tried, "they all fare alike");
}

fn mutate(input: &mut Vec<u8>, donor: &[u8], rng: &mut Rng) {
    let pick =
        |list: &str, rng: &mut Rng| Vec::from(rng.choice(Vec::from_iter(list.split(' '))).unwrap());
    let is_in_a_word = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    let at = rng.usize(..=input.len());
    let ahead = |length: usize| at..input.len().min(at + length);
    let (place, new) = match rng.u8(..12) {
        0 => (ahead(1), vec![rng.u8(..)]),
        1 => (ahead(rng.usize(..24)), Vec::new()),
        2 => (
            at..at,
            input[ahead(rng.usize(..24))].repeat(rng.usize(..80)),
        ),
        3 => (at..at, pick(PIECES, rng)),
        4 if rng.u8(..3) == 0 => (at..input.len(), Vec::new()),
        4 | 5 => {
            let width = 1 << rng.u8(..4);
            (
                ahead(width),
                rng.choice(WORDS).unwrap().to_le_bytes()[..width].to_vec(),
            )
        }
        6..=8 => (
            run_of(input, |byte| byte.is_ascii_digit(), rng),
            pick(NUMBERS, rng),
        ),
        9 => (
            run_of(input, is_in_a_word, rng),
            donor[run_of(donor, is_in_a_word, rng)].to_vec(),
        ),
        _ => {
            let line = |bytes: &[u8], rng: &mut Rng| run_of(bytes, |byte| byte != b'\n', rng);
            (line(input, rng), donor[line(donor, rng)].to_vec())
        }
    };
    input.splice(place, new);
}

/// The first stretch of such bytes around or after a random place.
fn run_of(bytes: &[u8], belongs: impl Fn(u8) -> bool, rng: &mut Rng) -> Range<usize> {
    let from = rng.usize(..=bytes.len());
    let count = |part: &mut dyn Iterator<Item = &u8>, wanted| {
        part.take_while(|byte| belongs(**byte) == wanted).count()
    };
    let at = from + count(&mut bytes[from..].iter(), false);
    at - count(&mut bytes[..at].iter().rev(), true)..at + count(&mut bytes[at..].iter(), true)
}
