//! The header of a safetensors file.

use safetensors::tensor::Metadata;

use super::{Fault, Reader, damaged, impostor};

/// The limit of the safetensors crate.
const MOST_HEADER_BYTES: u64 = 100_000_000;

impl Reader<'_> {
    /// Where the data starts, and the header. Two reads, so that no byte of a weight is fetched.
    pub(super) fn header(&self, file: &str) -> Result<(u64, Metadata), Fault> {
        let source = self.source;
        let broken = |cause: &str| Fault::from(damaged(self.side, file, cause));
        let size = source.size(file).unwrap_or(0);
        let Ok(prefix) = <[u8; 8]>::try_from(source.read_range(file, 0..size.min(8))?) else {
            return Err(broken(&format!("it has only {size} bytes")));
        };
        let length = u64::from_le_bytes(prefix);
        if length > MOST_HEADER_BYTES {
            let cause = impostor(&prefix).unwrap_or("it is not a safetensors file");
            return Err(broken(cause));
        }
        let start = 8 + length;
        if start > size {
            return Err(broken("it is cut short, inside its header"));
        }
        let metadata: Metadata = serde_json::from_slice(&source.read_range(file, 8..start)?)
            .map_err(|cause| broken(&format!("its header is invalid: {cause}")))?;
        let expected = start.saturating_add(metadata.data_len() as u64);
        if expected != size {
            let fault = if size < expected {
                "cut short"
            } else {
                "too long"
            };
            return Err(broken(&format!(
                "it is {fault}: it has {size} bytes, and its header describes {expected}"
            )));
        }
        Ok((start, metadata))
    }
}
