//! The header of one GGUF file: its metadata, and where its tensors lie.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::Value;

use crate::checkpoint::dtype::Dtype;
use crate::checkpoint::ggml::BlockType;
use crate::error::Error;
use crate::support::limits::{
    GGUF_ENTRIES, GGUF_VALUES, HEADER_BYTES, Limit, NAME_BYTES, TENSOR_VALUES,
};
use crate::support::sniff::{self, UNFINISHED};

/// A later part of a split model has no vocabulary, and needs no more than the first read. A
/// vocabulary takes a few of the later ones, the last of which runs on into the weights.
const FIRST_READ: u64 = 64 << 10;
const LATER_READ: u64 = 2 << 20;
const MOST_AXES: u32 = 4;
const TEXT: u32 = 8;
const ARRAY: u32 = 9;

pub type Metadata = BTreeMap<String, Value>;

pub struct Header {
    pub metadata: Metadata,
    pub tensors: Vec<Entry>,
}

pub struct Entry {
    pub name: String,
    pub dtype: Dtype,
    /// The slowest axis first, as in safetensors.
    pub shape: Vec<usize>,
    /// From the start of the file.
    pub bytes: Range<u64>,
}

#[derive(Debug)]
pub enum Flaw {
    /// llama.cpp would refuse it too.
    Damaged(String),
    /// It may be sound.
    Unread(String),
    Environment(Error),
}

type Result<T> = std::result::Result<T, Flaw>;
pub type Fetch<'a> = &'a dyn Fn(Range<u64>) -> crate::error::Result<Vec<u8>>;

/// The start of a file, which is fetched as it is read.
struct Cursor<'a> {
    fetch: Fetch<'a>,
    size: u64,
    bytes: Vec<u8>,
    at: usize,
    values: u64,
}

fn damaged<T>(cause: impl Into<String>) -> Result<T> {
    Err(Flaw::Damaged(cause.into()))
}

fn within(limit: Limit, count: u64) -> Result<()> {
    limit.check(count).map_err(Flaw::Unread)
}

impl Cursor<'_> {
    /// That so many things of at least this size can follow, before room is made for them.
    fn require_room(&self, count: u64, size: u64) -> Result<u64> {
        let end = count.saturating_mul(size).saturating_add(self.at as u64);
        if end > self.size {
            let size = self.size;
            return damaged(format!(
                "{UNFINISHED}: its header goes on beyond its {size} bytes"
            ));
        }
        within(HEADER_BYTES, end).map(|()| end)
    }

    fn take(&mut self, count: u64) -> Result<&[u8]> {
        let end = self.require_room(count, 1)?;
        let had = self.bytes.len() as u64;
        if end > had {
            let step = if had == 0 {
                FIRST_READ
            } else {
                LATER_READ.max(had / 4)
            };
            let more = (self.fetch)(had..end.max(had + step).min(self.size));
            self.bytes.extend(more.map_err(Flaw::Environment)?);
        }
        let start = std::mem::replace(&mut self.at, end as usize);
        Ok(&self.bytes[start..self.at])
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let bytes = self.take(N as u64)?;
        Ok(std::array::from_fn(|at| bytes[at]))
    }

    fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }

    fn text(&mut self) -> Result<String> {
        let length = self.u64()?;
        Ok(String::from_utf8_lossy(self.take(length)?).into_owned())
    }

    fn name(&mut self) -> Result<String> {
        let name = self.text()?;
        within(NAME_BYTES, name.len() as u64).map(|()| name)
    }

    fn scalar(&mut self, kind: u32) -> Result<Value> {
        Ok(match kind {
            0 => u8::from_le_bytes(self.array()?).into(),
            1 => i8::from_le_bytes(self.array()?).into(),
            2 => u16::from_le_bytes(self.array()?).into(),
            3 => i16::from_le_bytes(self.array()?).into(),
            4 => self.u32()?.into(),
            5 => i32::from_le_bytes(self.array()?).into(),
            // By its digits, so that 1e-5 is the 1e-5 of a config.
            6 => f32::from_le_bytes(self.array()?)
                .to_string()
                .parse::<f64>()
                .ok()
                .into(),
            7 => (self.array()? != [0]).into(),
            TEXT => self.text()?.into(),
            10 => self.u64()?.into(),
            11 => i64::from_le_bytes(self.array()?).into(),
            12 => f64::from_le_bytes(self.array()?).into(),
            _ => {
                return damaged(format!(
                    "its metadata has a value of the unknown type {kind}"
                ));
            }
        })
    }

    fn value(&mut self) -> Result<Value> {
        let kind = self.u32()?;
        if kind != ARRAY {
            return self.scalar(kind);
        }
        let (kind, count) = (self.u32()?, self.u64()?);
        self.require_room(count, if kind == TEXT { 8 } else { 1 })?;
        self.values += count;
        within(GGUF_VALUES, self.values)?;
        (0..count).map(|_| self.scalar(kind)).collect()
    }

    fn magic(&mut self) -> Result<()> {
        if self.take(self.size.min(4))? != b"GGUF" {
            let what = sniff::likely(&self.bytes).unwrap_or("it is not a GGUF file");
            return damaged(if self.size < 4 { UNFINISHED } else { what });
        }
        match self.u32()? {
            2 | 3 => Ok(()),
            1 => damaged("it has version 1 of GGUF, which llama.cpp no longer reads"),
            version if version.trailing_zeros() >= 16 => {
                Err(Flaw::Unread("it is big-endian".into()))
            }
            version => Err(Flaw::Unread(format!("it has version {version} of GGUF"))),
        }
    }

    /// Its bytes are counted from the end of the header.
    fn entry(&mut self) -> Result<Entry> {
        let name = self.name()?;
        let axes = self.u32()?;
        if axes > MOST_AXES {
            return damaged(format!("`{name}` has {axes} axes"));
        }
        let sizes = (0..axes).map(|_| self.u64()).collect::<Result<Vec<_>>>()?;
        let values = sizes
            .iter()
            .fold(1u64, |all, size| all.saturating_mul(*size.max(&1)));
        within(TENSOR_VALUES, values)?;
        let shape = Vec::from_iter(sizes.iter().rev().map(|size| *size as usize));

        let number = self.u32()?;
        let (dtype, [in_a_block, block_bytes]) = match (number, BlockType::numbered(number)) {
            (_, Some(own)) => (Dtype::Blocks(own), [own.values, own.bytes]),
            (0, _) => (Dtype::F32, [1, 4]),
            (1, _) => (Dtype::F16, [1, 2]),
            (24, _) => (Dtype::I8, [1, 1]),
            (26, _) => (Dtype::I32, [1, 4]),
            (27, _) => (Dtype::I64, [1, 8]),
            (28, _) => (Dtype::F64, [1, 8]),
            (30, _) => (Dtype::BF16, [1, 2]),
            _ => {
                return Err(Flaw::Unread(format!(
                    "`{name}` has the unknown type {number}"
                )));
            }
        };
        if !shape.last().unwrap_or(&1).is_multiple_of(in_a_block) {
            return damaged(format!(
                "the rows of `{name}` are not whole blocks of {dtype}"
            ));
        }
        let size = (shape.iter().product::<usize>() / in_a_block * block_bytes) as u64;
        let start = self.u64()?;
        let bytes = start..start.saturating_add(size);
        Ok(Entry {
            name,
            dtype,
            shape,
            bytes,
        })
    }
}

impl Header {
    /// Of a file of `size` bytes.
    pub fn read(size: u64, fetch: Fetch) -> Result<Self> {
        let mut cursor = Cursor {
            fetch,
            size,
            bytes: Vec::new(),
            at: 0,
            values: 0,
        };
        cursor.magic()?;
        let (tensors, keys) = (cursor.u64()?, cursor.u64()?);
        cursor.require_room(tensors.saturating_add(keys), 8)?;
        within(GGUF_ENTRIES, tensors + keys)?;
        let mut metadata = Metadata::new();
        for _ in 0..keys {
            let key = cursor.name()?;
            if metadata.insert(key.clone(), cursor.value()?).is_some() {
                return damaged(format!("it has the key `{key}` twice"));
            }
        }
        let tensors = (0..tensors)
            .map(|_| cursor.entry())
            .collect::<Result<_>>()?;
        let mut header = Self { metadata, tensors };
        header.place_tensors(cursor.at as u64, size)?;
        Ok(header)
    }

    /// As llama.cpp requires, each begins at the first aligned place after the one before.
    fn place_tensors(&mut self, header_bytes: u64, size: u64) -> Result<()> {
        let stated = self.metadata.get("general.alignment");
        let alignment = stated.map_or(Some(32), Value::as_u64);
        let Some(alignment) = alignment.filter(|own| own.is_power_of_two() && *own < 1 << 32)
        else {
            return damaged("its `general.alignment` is not a power of two");
        };
        let start = header_bytes.next_multiple_of(alignment);
        let mut next = 0;
        for Entry { name, bytes, .. } in &mut self.tensors {
            if bytes.start != next {
                return damaged(format!("`{name}` does not follow the tensor before it"));
            }
            next = bytes.end.next_multiple_of(alignment);
            *bytes = start + bytes.start..start + bytes.end;
        }
        match self.tensors.last().map(|last| last.bytes.end) {
            Some(end) if end > size => damaged(format!(
                "{UNFINISHED}: it has {size} bytes, and its header describes {end}"
            )),
            _ => Ok(()),
        }
    }
}
