//! Packs a model as GPTQ does with `desc_act`. The scales are powers of two, so BF16 holds the
//! same weights exactly.

use safetensors::Dtype;
use serde_json::json;

use super::model::{Model, Tensor};

pub const GROUP: usize = 16;
const ZERO: f32 = 7.0;

struct Quantised {
    rows: usize,
    columns: usize,
    /// By group, and then by row.
    scales: Vec<f32>,
    /// By row.
    codes: Vec<f32>,
}

impl Quantised {
    fn of(name: &str, tensor: &Tensor) -> Option<Self> {
        let &[rows, columns] = &tensor.shape[..] else {
            return None;
        };
        let mut own = Self {
            rows,
            columns,
            scales: vec![f32::EPSILON; rows * columns / GROUP],
            codes: Vec::new(),
        };
        for (cell, value) in tensor.values.iter().enumerate() {
            let index = own.scale_of(cell);
            own.scales[index] = own.scales[index].max((value.abs() / ZERO).log2().ceil().exp2());
        }
        let code =
            |(cell, value): (usize, &f32)| (value / own.scales[own.scale_of(cell)]).round() + ZERO;
        own.codes = tensor.values.iter().enumerate().map(code).collect();
        (!name.contains("embed")).then_some(own)
    }

    /// Neighbouring inputs are in different groups.
    fn group_of(&self, column: usize) -> usize {
        column % (self.columns / GROUP)
    }

    fn scale_of(&self, cell: usize) -> usize {
        self.group_of(cell % self.columns) * self.rows + cell / self.columns
    }

    fn tensors(&self) -> [(&str, Tensor); 4] {
        let Self { rows, columns, .. } = *self;
        let groups = columns / GROUP;
        let byte = |index: usize| {
            let (word, place) = (index / 4, index % 4);
            let cell = word % rows * columns + word / rows * 8 + 2 * place;
            self.codes[cell] + 16.0 * self.codes[cell + 1]
        };
        let index = (0..columns).map(|column| self.group_of(column) as f32);
        [
            ("qweight", Tensor::of_words(&[columns / 8, rows], byte)),
            (
                "qzeros",
                Tensor::of_words(&[groups, rows / 8], |_| 17.0 * (ZERO - 1.0)),
            ),
            ("scales", Tensor::new(&[groups, rows], self.scales.clone())),
            (
                "g_idx",
                Tensor::new(&[columns], index).stored_as(Dtype::I32),
            ),
        ]
    }
}

pub fn in_gptq(model: &Model) -> Model {
    let settings = json!({
        "quant_method": "gptq", "bits": 4, "group_size": GROUP, "sym": false, "desc_act": true,
    });
    let mut packed = model.clone().set("quantization_config", settings);
    for (name, tensor) in &model.tensors {
        if let Some(own) = Quantised::of(name, tensor) {
            packed = packed.without(name);
            for (end, tensor) in own.tensors() {
                packed = packed.with_tensor(&name.replace("weight", end), tensor);
            }
        }
    }
    packed
}

/// The weights that `in_gptq` stands for.
pub fn rounded(model: &Model) -> Model {
    let mut model = model.clone();
    for (name, tensor) in &mut model.tensors {
        if let Some(own) = Quantised::of(name, tensor) {
            for (cell, value) in tensor.values.iter_mut().enumerate() {
                *value = (own.codes[cell] - ZERO) * own.scales[own.scale_of(cell)];
            }
        }
    }
    model
}
