//! A checkpoint in memory, which a test can break before it is saved or published.

use std::collections::BTreeMap;
use std::fs;

use half::{bf16, f16};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::{Value, json};

pub type Files = BTreeMap<String, Vec<u8>>;

#[derive(Clone)]
pub struct Tensor {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
}

#[derive(Clone)]
pub struct Model {
    pub config: Value,
    pub tensors: BTreeMap<String, Tensor>,
    /// These take the place of the config or the weights, if they have their names.
    pub other_files: Files,
    pub shards: usize,
}

impl Tensor {
    pub fn new(shape: &[usize], values: impl IntoIterator<Item = f32>) -> Self {
        let count = shape.iter().product();
        Self {
            dtype: Dtype::BF16,
            shape: shape.to_vec(),
            values: values.into_iter().take(count).collect(),
        }
    }

    pub fn filled(shape: &[usize], value: f32) -> Self {
        Self::new(shape, std::iter::repeat(value))
    }

    /// Of I32 words, whose values are their bytes: an `f32` cannot hold every word.
    pub fn of_words(shape: &[usize], byte: impl Fn(usize) -> f32) -> Self {
        Self {
            dtype: Dtype::I32,
            shape: shape.to_vec(),
            values: (0..4 * shape.iter().product::<usize>()).map(byte).collect(),
        }
    }

    pub fn stored_as(self, dtype: Dtype) -> Self {
        Self { dtype, ..self }
    }

    fn bytes(&self) -> Vec<u8> {
        let is_by_byte = self.values.len() == 4 * self.shape.iter().product::<usize>();
        let encode = |value: &f32| match self.dtype {
            Dtype::BF16 => bf16::from_f32(*value).to_le_bytes().to_vec(),
            Dtype::F16 => f16::from_f32(*value).to_le_bytes().to_vec(),
            Dtype::F32 => value.to_le_bytes().to_vec(),
            Dtype::I32 if !is_by_byte => (*value as i32).to_le_bytes().to_vec(),
            Dtype::I64 => (*value as i64).to_le_bytes().to_vec(),
            _ => vec![*value as u8],
        };
        self.values.iter().flat_map(encode).collect()
    }

    fn decode(view: &TensorView) -> Self {
        let decode = |bytes: &[u8]| match view.dtype() {
            Dtype::BF16 => bf16::from_le_bytes(bytes.try_into().unwrap()).to_f32(),
            Dtype::F32 => f32::from_le_bytes(bytes.try_into().unwrap()),
            Dtype::I64 => i64::from_le_bytes(bytes.try_into().unwrap()) as f32,
            Dtype::BOOL => bytes[0].into(),
            other => panic!("the fixtures have no {other}"),
        };
        let values = view.data().chunks(view.dtype().bitsize() / 8).map(decode);
        Self::new(view.shape(), values).stored_as(view.dtype())
    }
}

impl Model {
    pub fn fixture(name: &str) -> Self {
        let try_read = |file| fs::read(super::repository_path(&format!("fixtures/{name}/{file}")));
        let read = |file| try_read(file).unwrap();
        let weights = read("model.safetensors");
        let tensors = SafeTensors::deserialize(&weights).unwrap().tensors();
        Self {
            config: serde_json::from_slice(&read("config.json")).unwrap(),
            tensors: tensors
                .into_iter()
                .map(|(name, view)| (name, Tensor::decode(&view)))
                .collect(),
            other_files: ["README.md", "tokenizer.json"]
                .into_iter()
                .filter_map(|file| Some((file.to_owned(), try_read(file).ok()?)))
                .collect(),
            shards: 1,
        }
    }

    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.config[key] = value.into();
        self
    }

    pub fn with_tensor(mut self, name: &str, tensor: Tensor) -> Self {
        self.tensors.insert(name.to_owned(), tensor);
        self
    }

    /// Adds tensors whose values do not matter.
    pub fn with_shapes(self, prefix: &str, shapes: &[(&str, &[usize])]) -> Self {
        shapes.iter().fold(self, |model, (name, shape)| {
            model.with_tensor(&format!("{prefix}{name}"), Tensor::filled(shape, 0.5))
        })
    }

    pub fn unset(mut self, key: &str) -> Self {
        self.config
            .as_object_mut()
            .unwrap()
            .shift_remove(key)
            .unwrap();
        self
    }

    pub fn of_class(self, architecture: &str) -> Self {
        self.set("architectures", [architecture])
    }

    pub fn renaming(mut self, rename: impl Fn(&str) -> String) -> Self {
        self.tensors = self
            .tensors
            .into_iter()
            .map(|(name, t)| (rename(&name), t))
            .collect();
        self
    }

    pub fn without_all(mut self, prefix: &str) -> Self {
        self.tensors.retain(|name, _| !name.starts_with(prefix));
        self
    }

    pub fn with_file(mut self, name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        self.other_files.insert(name.to_owned(), bytes.into());
        self
    }

    pub fn with_card(self, base_model: &str) -> Self {
        self.with_file("README.md", format!("---\nbase_model: {base_model}\n---\n"))
    }

    /// Removes a tensor or a file.
    pub fn without(mut self, name: &str) -> Self {
        assert!(self.tensors.remove(name).is_some() || self.other_files.remove(name).is_some());
        self
    }

    pub fn changing(mut self, tensor: &str, change: impl FnOnce(&mut Vec<f32>)) -> Self {
        change(&mut self.tensors.get_mut(tensor).unwrap().values);
        self
    }

    pub fn changing_json(self, file: &str, change: impl FnOnce(&mut Value)) -> Self {
        let mut value = serde_json::from_slice(&self.other_files[file]).unwrap();
        change(&mut value);
        self.with_file(file, format!("{value:#}"))
    }

    pub fn with_absolute_d2t(self) -> Self {
        let add_index = |(index, offset): (usize, &mut f32)| *offset += index as f32;
        self.changing("d2t", |d2t| d2t.iter_mut().enumerate().for_each(add_index))
    }

    pub fn with_shuffled_head(self) -> Self {
        let width = self.tensors["lm_head.weight"].shape[1];
        self.changing("lm_head.weight", |values| {
            let mut rows: Vec<&[f32]> = values.chunks(width).collect();
            fastrand::Rng::with_seed(9).shuffle(&mut rows);
            *values = rows.concat();
        })
    }

    /// A draft that still works, and scales the logit of every `nth` token.
    pub fn with_a_weaker_head(self, nth: usize, scale: f32) -> Self {
        let width = self.tensors["lm_head.weight"].shape[1];
        self.changing("lm_head.weight", |values| {
            let rows = values.chunks_mut(width).step_by(nth);
            rows.flatten().for_each(|value| *value *= scale);
        })
    }

    pub fn files(&self) -> Files {
        let mut files = Files::from([("config.json".into(), format!("{:#}", self.config).into())]);
        let mut weight_map = json!({});
        for shard in 0..self.shards {
            let file = match self.shards {
                1 => "model.safetensors".to_owned(),
                count => format!("model-{:05}-of-{count:05}.safetensors", shard + 1),
            };
            let own = self.tensors.iter().skip(shard).step_by(self.shards);
            let encoded: Vec<_> = own.map(|(name, t)| (name, t, t.bytes())).collect();
            let views = encoded.iter().map(|(name, tensor, bytes)| {
                weight_map[name] = json!(file);
                (
                    name,
                    TensorView::new(tensor.dtype, tensor.shape.clone(), bytes).unwrap(),
                )
            });
            let bytes = safetensors::serialize(views, None).unwrap();
            files.insert(file, bytes);
        }
        if self.shards > 1 {
            let index = format!("{:#}", json!({ "weight_map": weight_map }));
            files.insert("model.safetensors.index.json".into(), index.into());
        }
        files.extend(self.other_files.clone());
        files
    }
}
