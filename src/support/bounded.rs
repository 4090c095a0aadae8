//! Reading that stops at a limit, before memory is spent on what lies past it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::limits::{JSON_NESTING, JSON_VALUES, Limit};

/// A whole file, which may also be a pipe or a device that never ends.
pub fn read(path: &Path, limit: Limit) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    limit.check(size).map_err(io::Error::other)?;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size as usize)?;
    read_on(file, bytes, limit)
}

pub fn read_all(stream: impl Read, limit: Limit) -> io::Result<Vec<u8>> {
    read_on(stream, Vec::new(), limit)
}

fn read_on(stream: impl Read, mut bytes: Vec<u8>, limit: Limit) -> io::Result<Vec<u8>> {
    let mut within = stream.take(limit.most as u64);
    within.read_to_end(&mut bytes)?;
    match within.into_inner().read(&mut [0])? {
        0 => Ok(bytes),
        _ => Err(io::Error::other(limit.refusal())),
    }
}

/// How much a JSON text holds. Parsed, a value of two bytes takes about a hundred.
#[derive(Debug, Default, PartialEq)]
pub struct JsonExtent {
    /// Of the outermost list or object, where an empty one counts as having one.
    pub items: usize,
    values: usize,
    nesting: usize,
}

impl JsonExtent {
    /// What is not JSON is measured too, and left for the parser to refuse.
    pub fn of(text: &[u8]) -> Self {
        let mut extent = Self::default();
        let mut depth = 0_usize;
        let mut at = 0;
        while at < text.len() {
            match text[at] {
                b'"' => {
                    at += 1;
                    while at < text.len() && text[at] != b'"' {
                        at += if text[at] == b'\\' { 2 } else { 1 };
                    }
                }
                byte @ (b'[' | b'{' | b',') => {
                    depth += usize::from(byte != b',');
                    extent.nesting = extent.nesting.max(depth);
                    extent.values += 1;
                    extent.items += usize::from(depth == 1);
                }
                b']' | b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            at += 1;
        }
        extent
    }

    pub fn check(&self) -> Result<(), String> {
        JSON_NESTING.check(self.nesting)?;
        JSON_VALUES.check(self.values)
    }
}

pub fn check_json(text: impl AsRef<[u8]>) -> Result<(), String> {
    JsonExtent::of(text.as_ref()).check()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_inside_a_string_is_not_counted() {
        let expected = JsonExtent {
            items: 2,
            values: 5,
            nesting: 3,
        };
        assert_eq!(
            JsonExtent::of(br#"{"a\"[,": [1, [2]], "b\\": "{,"}"#),
            expected
        );
    }
}
