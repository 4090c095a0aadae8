//! A block draft: DFlash's layers, and the modules that its config adds to them.

use super::stack::Stack;
use super::taps::around;
use super::xpress::refiner;
use crate::checkpoint::block::{BlockKeys, Dflash, Place, Variant};
use crate::checkpoint::family::parts::{Role, foreign_activation};
use crate::checkpoint::spec::{
    AttentionSpec, Axis, BlockSpec, Candidates, ConvolutionSpec, CorrectionSpec, Expected,
    InputSpec, LinearSpec, Mix, ModelSpec, Op, Sublayer, TapsSpec, axis,
};
use crate::finding::Finding;

type Modules = Result<Vec<Expected>, Finding>;

pub fn describe(stack: &Stack, draft: &Dflash) -> Result<ModelSpec, Finding> {
    let hidden_norm = stack.norm(stack.model.names.top("hidden_norm"))?;
    let mut spec = around(stack, &draft.head, hidden_norm, stack.layers(Role::Dflash)?)?;
    let parts = Parts {
        stack,
        draft,
        keys: &draft.keys,
        hidden: stack.config.hidden,
        vocab: axis(stack.model.vocab, &["vocab_size"]),
        outputs: spec.lm_head.axes[0],
    };
    parts.note_what_cannot_run(&spec);
    for (layer, sublayers) in spec.layers.iter_mut().enumerate() {
        parts.add_to_layer(layer, sublayers)?;
    }
    let mut corrections = parts.markov_head()?.into_iter().chain(parts.selector()?);
    if let InputSpec::Taps(TapsSpec {
        fc: Some(fc),
        hidden_norm,
        ..
    }) = spec.input
    {
        spec.input = InputSpec::Block(Box::new(BlockSpec {
            fc,
            hidden_norm,
            embedding_scale: parts.of_dflash2("input_embedding_scale").unwrap_or(1.0),
            correction: corrections.next(),
        }));
    }
    spec.extra = [parts.confidence_head()?, parts.domino_head()?].concat();
    for second in corrections {
        stack.config.cannot_run("a Markov head and a selector");
        second.list(&mut spec.extra);
    }
    if draft.variant == Variant::Xpress {
        spec.extra.extend(refiner(stack, draft, parts.outputs)?);
    }
    spec.lm_head.required |= draft.keys.flag("has_own_lm_head")? == Some(true);
    Ok(spec)
}

struct Parts<'a> {
    stack: &'a Stack<'a>,
    draft: &'a Dflash,
    keys: &'a BlockKeys,
    hidden: Axis,
    vocab: Axis,
    /// The rows of the output head.
    outputs: Axis,
}

impl Parts<'_> {
    fn top(&self, name: &str, axes: &[Axis]) -> Expected {
        Expected::new(self.stack.model.names.top(name), axes)
    }

    fn linear(&self, module: &str, outputs: Axis, inputs: Axis) -> LinearSpec {
        LinearSpec::new(self.stack.model.names.top(module), outputs, inputs)
    }

    fn note_what_cannot_run(&self, spec: &ModelSpec) {
        let variant = self.draft.variant;
        let is_latent =
            spec.has_latent_attention() || self.keys.text("attention_mode") == Some("mla");
        let is_reduced = self.outputs.size != self.vocab.size;
        let obstacles = [
            (!self.stack.model.is_known(), "a class with code of its own"),
            (variant == Variant::Domino, "Domino's recurrent head"),
            (variant == Variant::Xpress, "XPress's refiner"),
            (is_latent, "latent attention over a block"),
            (
                variant == Variant::Dflash2 && is_reduced,
                "a selector and a reduced vocabulary",
            ),
        ];
        let found = obstacles.iter().filter(|(holds, _)| *holds);
        let found = found.map(|(_, what)| (*what).to_owned());
        for what in found.chain(foreign_activation(self.stack.config.sizes)) {
            self.stack.config.cannot_run(what);
        }
    }

    /// Other drafts copy these keys from their target, and no engine reads them there.
    fn of_dflash2(&self, key: &'static str) -> Option<f32> {
        let number = self.keys.at(Place::Nested, key)?.value.as_f64()?;
        (self.draft.variant == Variant::Dflash2 && number > 0.0).then_some(number as f32)
    }

    fn add_to_layer(&self, layer: usize, sublayers: &mut [Sublayer]) -> Result<(), Finding> {
        for (sublayer, module) in sublayers.iter_mut().zip(["attention_conv", "mlp_conv"]) {
            sublayer.convolution = self.convolution(layer, module)?;
            if let Op::Attention(attention) = &mut sublayer.op {
                self.add_to_attention(layer, attention)?;
            }
        }
        Ok(())
    }

    fn add_to_attention(&self, layer: usize, attention: &mut AttentionSpec) -> Result<(), Finding> {
        let heads = attention.heads;
        if self.keys.flag(Dflash::SINKS)? == Some(true) {
            let names = &self.stack.model.names;
            let name = names.in_layer(layer, "self_attn.attention_sink_bias");
            let each_head = axis(heads.queries, &["num_attention_heads"]);
            attention.sinks = Some(Expected::new(name, &[each_head]));
        }
        let scale = self.keys.first("attention_value_scale");
        attention.value_scale = scale.and_then(|key| Some(key.value.as_f64()? as f32));
        if let Some(stated) = self.keys.first("rope_dim") {
            match stated.index() {
                Some(size) if (2..=heads.size).contains(&size) && size.is_multiple_of(2) => {
                    attention.rope.size = size;
                }
                _ => self
                    .stack
                    .config
                    .cannot_run("a `rope_dim` that fits no head"),
            }
        }
        Ok(())
    }

    fn convolution(&self, layer: usize, module: &str) -> Result<Option<ConvolutionSpec>, Finding> {
        let kernel = self.keys.size("conv_kernel_size")?;
        let Some((kernel, group)) = kernel.zip(self.keys.size("conv_group_size")?) else {
            return Ok(None);
        };
        if !self.hidden.size.is_multiple_of(group) {
            let what = "a `conv_group_size` that does not divide its hidden size";
            self.stack.config.cannot_run(what);
        }
        let base = [
            axis(2, &[]),
            axis(kernel, &["conv_kernel_size"]),
            self.hidden,
        ];
        let changes = (2 * kernel).saturating_mul(self.hidden.size / group);
        let changes = axis(changes, &["conv_kernel_size", "conv_group_size"]);
        let module = self.stack.model.names.in_layer(layer, module);
        let projection = format!("{module}.kernel_projection");
        Ok(Some(ConvolutionSpec {
            base_kernel: Expected::new(format!("{module}.base_kernel"), &base),
            kernel_projection: LinearSpec::new(projection, changes, self.hidden),
        }))
    }

    fn selector(&self) -> Result<Option<CorrectionSpec>, Finding> {
        const COUNT: &str = "selector_top_k";
        let rank = self.keys.size("selector_rank")?;
        let Some((rank, stated)) = rank.zip(self.keys.first("selector_rank")) else {
            return Ok(None);
        };
        let count = stated.section.required_count(COUNT)?;
        if count > self.outputs.size {
            let fault = "asks for more candidates than the draft has tokens";
            let expected = "what it was trained with";
            return Err(stated.section.bad_value(COUNT, fault, expected));
        }
        let rank = axis(rank, &["selector_rank"]);
        let codebook = |name| self.top(name, &[self.vocab, rank]);
        let projection = self.linear("candidate_selector.hidden_projection", rank, self.hidden);
        Ok(Some(CorrectionSpec {
            predecessors: codebook("candidate_selector.predecessor_codebook"),
            mix: Some((Mix::Product, projection)),
            successors: codebook("candidate_selector.successor_codebook"),
            candidates: Some(Candidates {
                count,
                scale: self.of_dflash2("output_multiplier").unwrap_or(1.0),
                cap: self.of_dflash2("final_logit_softcapping"),
            }),
        }))
    }

    fn markov_head(&self) -> Result<Option<CorrectionSpec>, Finding> {
        let Some(rank) = self.keys.size(Dflash::MARKOV_RANK)? else {
            return Ok(None);
        };
        let rank = axis(rank, &["markov_rank"]);
        let projection = |module, outputs, ranks: usize| {
            let inputs = axis(self.hidden.size + ranks * rank.size, rank.keys);
            self.linear(module, outputs, inputs).with_bias(true)
        };
        Ok(Some(CorrectionSpec {
            predecessors: self.top("markov_head.markov_w1.weight", &[self.vocab, rank]),
            mix: match self.keys.text("markov_head_type") {
                Some("gated") => Some((Mix::Gated, projection("markov_head.gate_proj", rank, 1))),
                Some("rnn") => Some((
                    Mix::Recurrent,
                    projection("markov_head.joint_proj", rank.times(3), 2),
                )),
                _ => None,
            },
            successors: self.top("markov_head.markov_w2.weight", &[self.outputs, rank]),
            candidates: None,
        }))
    }

    /// It only chooses how much of a block to verify, which no engine does unless it is asked to.
    /// So a draft is whole without it.
    fn confidence_head(&self) -> Modules {
        let Some(rank) = self.keys.size(Dflash::MARKOV_RANK)? else {
            return Ok(Vec::new());
        };
        let name = self.stack.model.names.top("confidence_head.proj.weight");
        let stored = self.stack.config.tensors.and_then(|all| all.get(&name));
        let is_wider = stored.is_some_and(|tensor| tensor.shape != [1, self.hidden.size]);
        let reads_the_token = self.keys.flag("confidence_head_with_markov")?;
        let inputs = self.hidden.size + rank * usize::from(reads_the_token.unwrap_or(is_wider));
        let inputs = axis(inputs, &["confidence_head_with_markov"]);
        let projection = self.linear("confidence_head.proj", axis(1, &[]), inputs);
        let mut tensors = Vec::new();
        projection.with_bias(true).list(&mut tensors);
        let optional = |tensor: Expected| tensor.required_if(false);
        Ok(tensors.into_iter().map(optional).collect())
    }

    fn domino_head(&self) -> Modules {
        let state = self.keys.size("gru_hidden_dim")?;
        let Some((state, inner)) = state.zip(self.keys.size("emb_dim")?) else {
            return Ok(Vec::new());
        };
        let state = axis(state, &["gru_hidden_dim"]);
        let inner = axis(inner, &["emb_dim"]);
        let both = axis(self.hidden.size + state.size, state.keys);
        Ok(vec![
            self.top("prefix_gru.weight_ih_l0", &[state.times(3), self.hidden]),
            self.top("prefix_gru.weight_hh_l0", &[state.times(3), state]),
            self.top("embed_proj.0.weight", &[inner, both]),
            self.top("embed_proj.2.weight", &[self.outputs, inner]),
        ])
    }
}
