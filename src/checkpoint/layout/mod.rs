//! The tensors that a model's config calls for.

mod layer;

use super::{Block, Eagle, Kind, Model, Mtp, Names, Norm, TapHead};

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
        vocab: axis(model.vocab, &["vocab_size"]),
        tensors: Vec::new(),
    };
    let (names, table) = (&model.names, [layout.vocab, layout.hidden]);
    layout.add(names.embedding(), &table, !model.is_head());
    match &model.kind {
        Kind::Language => {
            layout.stack(model.layers, true);
            layout.norm(names.top("norm"));
            layout.add(Names::HEAD.into(), &table, !model.tied);
        }
        Kind::Eagle(eagle) => layout.eagle(*eagle),
        Kind::Eagle3(head) => layout.eagle3(head),
        Kind::Dflash(dflash) => {
            layout.taps_to_logits(&dflash.head);
            layout.norm(names.top("hidden_norm"));
            layout.stack(model.layers, true);
        }
        Kind::Mtp(mtp) => layout.mtp(mtp),
        Kind::Compiled(_) => {}
    }
    layout.tensors
}

struct Layout<'a> {
    model: &'a Model,
    block: &'a Block,
    hidden: Axis,
    vocab: Axis,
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

    fn norm(&mut self, name: String) {
        self.add(format!("{name}.weight"), &[self.hidden], true);
    }

    fn linear(&mut self, name: String, outputs: Axis, inputs: Axis, bias: bool) {
        self.add(format!("{name}.weight"), &[outputs, inputs], true);
        if bias {
            self.add(format!("{name}.bias"), &[outputs], true);
        }
    }

    fn stack(&mut self, layers: usize, first_norm: bool) {
        for layer in 0..layers {
            let prefix = self.model.names.in_layer(layer, "");
            self.layer(&prefix, layer, self.hidden, first_norm || layer > 0);
        }
    }

    fn eagle(&mut self, eagle: Eagle) {
        let names = &self.model.names;
        self.linear(names.top("fc"), self.hidden, self.doubled(), eagle.fc_bias);
        self.stack(self.model.layers, eagle.first_norm);
        // Engines give an EAGLE head its target's output head, whatever it ships.
        self.add(Names::HEAD.into(), &[self.vocab, self.hidden], false);
        if eagle.last_norm {
            self.norm(names.top("norm"));
        }
    }

    fn eagle3(&mut self, head: &TapHead) {
        let names = &self.model.names;
        self.taps_to_logits(head);
        for layer in 0..head.layers {
            let input = if layer == 0 {
                self.doubled()
            } else {
                self.hidden
            };
            self.layer(&names.in_layer(layer, ""), layer, input, true);
            self.add(
                names.in_layer(layer, "hidden_norm.weight"),
                &[self.hidden],
                layer == 0,
            );
        }
    }

    /// What a head with taps has before its layers and after them.
    fn taps_to_logits(&mut self, head: &TapHead) {
        let (names, hidden) = (&self.model.names, self.hidden);
        let tap = axis(head.tap_width, &["target_hidden_size", "hidden_size"]);
        let taps = axis(head.tap_count() * tap.size, tap.keys);
        match head.tap_count() {
            0 => self.add(names.fc(), &[hidden, taps], false),
            _ => self.linear(names.top("fc"), hidden, taps, head.fc_bias),
        }
        if head.switch(Norm::BeforeFc).is_some() {
            self.add(names.top("input_norm.weight"), &[taps], true);
        }
        if let Some(switch) = head.switch(Norm::PerTap) {
            for index in 0..head.tap_count() {
                self.add(names.top(&switch.tap_norm(index)), &[tap], true);
            }
        }
        self.norm(names.top("norm"));
        let rows = axis(head.draft_vocab, &["draft_vocab_size"]);
        // With the whole vocabulary the target's head can stand in; engines differ on whether it does.
        self.add(
            Names::HEAD.into(),
            &[rows, hidden],
            rows.size != self.vocab.size,
        );
    }

    fn mtp(&mut self, mtp: &Mtp) {
        self.linear(mtp.projection(), self.hidden, self.doubled(), false);
        for norm in mtp.norms() {
            self.norm(format!("{}{norm}", mtp.prefix));
        }
        self.layer(&mtp.layer_prefix(), 0, self.hidden, true);
        let copies = ["embed_tokens.weight", "shared_head.head.weight"];
        let copies = copies.map(|name| format!("{}{name}", mtp.prefix));
        for name in copies.into_iter().chain([Names::HEAD.to_owned()]) {
            self.add(name, &[self.vocab, self.hidden], false);
        }
    }
}
