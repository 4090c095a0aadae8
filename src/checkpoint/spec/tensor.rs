//! A tensor that a config calls for, and the two modules that are nothing but tensors.

/// One axis of a tensor, and the config keys that set it.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub size: usize,
    pub keys: &'static [&'static str],
}

#[derive(Clone, Debug)]
pub struct Expected {
    pub name: String,
    pub axes: Vec<Axis>,
    pub required: bool,
    /// Whether zeros are ordinary values of it, as they are of a zero-centred norm.
    pub may_be_zero: bool,
    /// Whether it holds whole numbers, and so is no weight.
    pub holds_token_ids: bool,
    /// Whether its floats have a row for each input, as some families' fused experts do.
    pub is_by_input: bool,
}

#[derive(Clone, Debug)]
pub struct LinearSpec {
    /// Its tensors are `module.weight` and perhaps `module.bias`.
    pub module: String,
    pub outputs: Axis,
    pub inputs: Axis,
    pub bias: bool,
}

/// An RMS norm.
#[derive(Clone, Debug)]
pub struct NormSpec {
    pub weight: String,
    pub size: Axis,
    pub epsilon: f32,
    /// Whether the scale is 1 plus the stored weight.
    pub is_zero_centred: bool,
}

pub fn axis(size: usize, keys: &'static [&'static str]) -> Axis {
    Axis { size, keys }
}

impl Axis {
    pub fn times(self, factor: usize) -> Self {
        axis(factor * self.size, self.keys)
    }
}

impl Expected {
    pub fn new(name: String, axes: &[Axis]) -> Self {
        Self {
            name,
            axes: axes.to_vec(),
            required: true,
            may_be_zero: false,
            holds_token_ids: false,
            is_by_input: false,
        }
    }

    pub fn required_if(self, required: bool) -> Self {
        Self { required, ..self }
    }

    pub fn allowing_zeros(self) -> Self {
        Self {
            may_be_zero: true,
            ..self
        }
    }

    pub fn of_token_ids(self) -> Self {
        Self {
            holds_token_ids: true,
            ..self
        }
    }

    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.size).collect()
    }

    pub fn shape_by_output(&self) -> Vec<usize> {
        let mut shape = self.shape();
        if let (true, [.., inputs, outputs]) = (self.is_by_input, &mut shape[..]) {
            std::mem::swap(inputs, outputs);
        }
        shape
    }
}

impl LinearSpec {
    pub fn new(module: String, outputs: Axis, inputs: Axis) -> Self {
        Self {
            module,
            outputs,
            inputs,
            bias: false,
        }
    }

    pub fn with_bias(self, bias: bool) -> Self {
        Self { bias, ..self }
    }

    pub fn weight(&self) -> Expected {
        Expected::new(
            format!("{}.weight", self.module),
            &[self.outputs, self.inputs],
        )
    }

    pub fn bias(&self) -> Option<String> {
        self.bias.then(|| format!("{}.bias", self.module))
    }

    pub fn list(&self, tensors: &mut Vec<Expected>) {
        tensors.push(self.weight());
        tensors.extend(
            self.bias()
                .map(|name| Expected::new(name, &[self.outputs]).allowing_zeros()),
        );
    }
}

impl NormSpec {
    pub fn tensor(&self) -> Expected {
        Expected {
            may_be_zero: self.is_zero_centred,
            ..Expected::new(self.weight.clone(), &[self.size])
        }
    }
}
