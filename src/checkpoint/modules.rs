//! A checkpoint's matrices as modules, each with the form in which it is stored.

use std::collections::HashSet;

use super::dtype::Dtype;
use super::quantisation::PACKED;
use super::skip_entry::experts_of;
use super::tensors::{TensorInfo, Tensors};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Float,
    Fp8,
    /// In integers, which may hold floats of four bits.
    Packed,
}

#[derive(Clone, Copy, Debug)]
pub struct Module<'a> {
    pub name: &'a str,
    pub form: Form,
    /// The tensor of its weight or its codes.
    pub tensor: &'a str,
    pub dtype: Dtype,
}

impl<'a> Module<'a> {
    fn of(tensor: &'a str, info: &TensorInfo) -> Option<Self> {
        let (parent, last) = tensor.rsplit_once('.').filter(|_| info.shape.len() > 1)?;
        let name = match last {
            _ if last == "weight" || PACKED.contains(&last) => parent,
            // One tensor may hold a matrix of every expert.
            _ if last.ends_with("_proj") => tensor,
            _ => tensor.strip_suffix("_blocks")?,
        };
        let form = match info.dtype {
            dtype if dtype.is_float() => Form::Float,
            Dtype::F8_E4M3 => Form::Fp8,
            _ => Form::Packed,
        };
        Some(Self {
            name,
            form,
            tensor,
            dtype: info.dtype,
        })
    }

    /// The last part of its name, which for a routed expert is `experts`.
    pub fn part(&self) -> &'a str {
        let name = experts_of(self.name).unwrap_or(self.name);
        name.rsplit('.').next().unwrap_or(name)
    }
}

impl Tensors {
    /// The first of a layer's experts stands for those that are stored like it. A weight in
    /// floating point beside a scale, as compressed-tensors may keep one, is left out.
    pub fn modules(&self) -> Vec<Module<'_>> {
        let mut seen = HashSet::new();
        let all = self.by_name.iter();
        all.filter_map(|(name, info)| Module::of(name, info))
            .filter(|m| experts_of(m.name).is_none_or(|experts| seen.insert((experts, m.form))))
            .filter(|m| m.form != Form::Float || !self.has_scale(m.tensor))
            .collect()
    }

    /// The module of the weight called `name`, in whatever form it is stored.
    pub fn module(&self, name: &str) -> Option<Module<'_>> {
        let mut parts = self.with_prefix(name.strip_suffix("weight")?);
        parts.find_map(|(tensor, info)| Module::of(tensor, info))
    }
}
