//! How weights are stored. A format belongs to a module, since checkpoints mix them.

mod float;
mod fp8;
mod grid;
mod module;
mod storage;

pub use storage::{Obstacle, Storage};

use self::module::Module;
use super::quantisation::Quantisation;
use super::spec::Expected;
use super::tensors::Tensors;

struct Format {
    /// Whether it accounts for all that a checkpoint's quantisation does to the weights.
    covers: fn(&Quantisation) -> bool,
    /// Absent if the module is not in this format.
    storage: for<'a> fn(&Module<'a, '_>) -> Option<Result<Storage<'a>, Obstacle>>,
}

const FORMATS: [Format; 2] = [
    Format {
        covers: float::covers,
        storage: float::storage,
    },
    Format {
        covers: fp8::covers,
        storage: fp8::storage,
    },
];

/// A checkpoint's tensors, and what says how to read them.
#[derive(Clone, Copy)]
pub struct Formats<'a> {
    pub tensors: &'a Tensors,
    pub quantisation: Option<&'a Quantisation>,
}

impl Quantisation {
    /// What keeps the model from being run, if no format covers it. It follows "the model has".
    pub fn obstacle(&self) -> Option<String> {
        let is_covered = FORMATS.iter().any(|format| (format.covers)(self));
        let setting = |key| self.settings()?.text(key);
        let detail = match self.rearrangement() {
            None if is_covered => return None,
            None => ["quant_algo", "format", "expert_dtype", "fmt"]
                .into_iter()
                .find_map(setting),
            key => key,
        };
        let detail = detail.map_or(String::new(), |detail| format!(", {detail:.40}"));
        Some(format!("quantised weights ({:.40}{detail})", self.scheme))
    }
}

impl<'a> Formats<'a> {
    /// How the weight is stored that a checkpoint in floating point would call `name`.
    pub fn storage(self, name: &str) -> Result<Storage<'a>, Obstacle> {
        let module = Module {
            name,
            tensors: self.tensors,
            quantisation: self.quantisation,
        };
        let storage = FORMATS.iter().find_map(|format| (format.storage)(&module));
        storage.unwrap_or_else(|| {
            Err(Obstacle::unsupported(match module.info() {
                Some(info) => format!("{} weights", info.dtype),
                None => format!("no `{name}`"),
            }))
        })
    }

    /// The same for a weight that a config calls for. It is absent only if it may be.
    pub fn expected(self, weight: &Expected) -> Result<Option<Storage<'a>>, Obstacle> {
        let shape = weight.shape();
        match self.tensors.get(&weight.name) {
            Some(info) if info.shape == shape => self.storage(&weight.name).map(Some),
            None if !weight.required => Ok(None),
            _ => Err(Obstacle::unsupported(format!(
                "no `{}` of shape {shape:?}",
                weight.name
            ))),
        }
    }
}
