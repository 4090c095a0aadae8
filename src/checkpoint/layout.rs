//! The tensors that a model's config calls for.

use super::model::{Block, Eagle3, Kind, Model, Names};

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
}

impl Expected {
    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.size).collect()
    }
}

fn axis(size: usize, keys: &'static [&'static str]) -> Axis {
    Axis { size, keys }
}

/// Every weight of `model`. The token map is not a weight, and has a rule of its own.
pub fn expected(model: &Model, block: &Block) -> Vec<Expected> {
    let mut layout = Layout {
        model,
        block,
        hidden: axis(model.hidden, &["hidden_size"]),
        tensors: Vec::new(),
    };
    let (names, hidden) = (&model.names, layout.hidden);
    let vocab = axis(model.vocab, &["vocab_size"]);
    layout.add(names.embedding(), &[vocab, hidden], !model.is_head());
    match &model.kind {
        Kind::Language => {
            (0..model.layers).for_each(|layer| layout.layer(layer, hidden, true));
            layout.add(names.top("norm.weight"), &[hidden], true);
            layout.add(Names::HEAD.into(), &[vocab, hidden], !model.tied);
        }
        Kind::Eagle { fc_bias } => {
            layout.linear(names.top("fc"), hidden, layout.doubled(), *fc_bias);
            (0..model.layers).for_each(|layer| layout.layer(layer, hidden, layer > 0));
        }
        Kind::Eagle3(head) => layout.eagle3(head),
    }
    layout.tensors
}

struct Layout<'a> {
    model: &'a Model,
    block: &'a Block,
    hidden: Axis,
    tensors: Vec<Expected>,
}

impl Layout<'_> {
    fn doubled(&self) -> Axis {
        axis(2 * self.hidden.size, self.hidden.keys)
    }

    fn add(&mut self, name: String, axes: &[Axis], required: bool) {
        self.tensors.push(Expected {
            name,
            axes: axes.to_vec(),
            required,
        });
    }

    fn linear(&mut self, name: String, outputs: Axis, inputs: Axis, bias: bool) {
        self.add(format!("{name}.weight"), &[outputs, inputs], true);
        if bias {
            self.add(format!("{name}.bias"), &[outputs], true);
        }
    }

    fn layer(&mut self, layer: usize, attention_input: Axis, input_norm: bool) {
        let (model, block, hidden) = (self.model, self.block, self.hidden);
        let name = |name: &str| model.names.in_layer(layer, name);
        let queries = axis(
            block.heads * block.head_dim,
            &["num_attention_heads", "head_dim"],
        );
        let keys = axis(
            block.kv_heads * block.head_dim,
            &["num_key_value_heads", "head_dim"],
        );
        let inner = axis(block.intermediate, &["intermediate_size"]);
        for (projection, outputs, inputs, bias) in [
            ("self_attn.q_proj", queries, attention_input, block.qkv_bias),
            ("self_attn.k_proj", keys, attention_input, block.qkv_bias),
            ("self_attn.v_proj", keys, attention_input, block.qkv_bias),
            ("self_attn.o_proj", hidden, queries, block.output_bias),
            ("mlp.gate_proj", inner, hidden, block.mlp_bias),
            ("mlp.up_proj", inner, hidden, block.mlp_bias),
            ("mlp.down_proj", hidden, inner, block.mlp_bias),
        ] {
            self.linear(name(projection), outputs, inputs, bias);
        }
        let head_dim = axis(block.head_dim, &["head_dim"]);
        for (norm, width, present) in [
            ("input_layernorm.weight", hidden, input_norm),
            ("post_attention_layernorm.weight", hidden, true),
            ("self_attn.q_norm.weight", head_dim, block.qk_norm),
            ("self_attn.k_norm.weight", head_dim, block.qk_norm),
        ] {
            if present {
                self.add(name(norm), &[width], true);
            }
        }
    }

    fn eagle3(&mut self, head: &Eagle3) {
        let (names, hidden) = (&self.model.names, self.hidden);
        let tap = axis(head.tap_width, &["target_hidden_size", "hidden_size"]);
        let taps = axis(head.tap_count() * tap.size, tap.keys);
        self.linear(names.top("fc"), hidden, taps, head.fc_bias);
        if head.norm_before_fc {
            self.add(names.top("input_norm.weight"), &[taps], true);
        }
        for index in (0..head.tap_count()).filter(|_| head.norm_per_tap) {
            self.add(names.top(&format!("fc_norm.{index}.weight")), &[tap], true);
        }
        self.layer(0, self.doubled(), true);
        self.add(names.in_layer(0, "hidden_norm.weight"), &[hidden], true);
        self.add(names.top("norm.weight"), &[hidden], true);
        let rows = axis(head.draft_vocab, &["draft_vocab_size"]);
        self.add(Names::HEAD.into(), &[rows, hidden], head.own_head);
    }
}
