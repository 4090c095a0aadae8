//! A block draft: DFlash's layers, and the modules that its config adds to them.

use super::stack::Stack;
use super::taps::around;
use super::xpress::refiner;
use crate::checkpoint::block::{BlockKeys, Dflash, Variant};
use crate::checkpoint::family::parts::Role;
use crate::checkpoint::spec::{Axis, Expected, ModelSpec, axis};
use crate::finding::Finding;

type Modules = Result<Vec<Expected>, Finding>;

pub fn describe(stack: &Stack, draft: &Dflash) -> Result<ModelSpec, Finding> {
    let layers = format!("{} layers", draft.variant.name());
    stack.config.cannot_run(layers);
    let hidden_norm = stack.norm(stack.model.names.top("hidden_norm"))?;
    let mut spec = around(stack, &draft.head, hidden_norm, stack.layers(Role::Dflash)?)?;
    let parts = Parts {
        stack,
        keys: &draft.keys,
        hidden: stack.config.hidden,
        vocab: axis(stack.model.vocab, &["vocab_size"]),
        outputs: spec.lm_head.axes[0],
    };
    let modules = [
        parts.sinks()?,
        parts.convolutions()?,
        parts.selector()?,
        parts.markov_head()?,
        parts.confidence_head()?,
        parts.domino_head()?,
    ];
    spec.extra = modules.concat();
    if draft.variant == Variant::Xpress {
        spec.extra.extend(refiner(stack, draft, parts.outputs)?);
    }
    spec.lm_head.required |= draft.keys.flag("has_own_lm_head")? == Some(true);
    Ok(spec)
}

struct Parts<'a> {
    stack: &'a Stack<'a>,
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

    fn in_each_layer(&self, name: &str, axes: &[Axis]) -> Vec<Expected> {
        let model = self.stack.model;
        let tensor = |layer| Expected::new(model.names.in_layer(layer, name), axes);
        (0..model.layers).map(tensor).collect()
    }

    fn with_bias(&self, module: &str, outputs: Axis, inputs: Axis) -> [Expected; 2] {
        [
            self.top(&format!("{module}.weight"), &[outputs, inputs]),
            self.top(&format!("{module}.bias"), &[outputs])
                .allowing_zeros(),
        ]
    }

    fn sinks(&self) -> Modules {
        if self.keys.flag(Dflash::SINKS)? != Some(true) {
            return Ok(Vec::new());
        }
        let heads = self
            .stack
            .config
            .sizes
            .required_count("num_attention_heads")?;
        let heads = axis(heads, &["num_attention_heads"]);
        Ok(self.in_each_layer("self_attn.attention_sink_bias", &[heads]))
    }

    /// One before and one after each sublayer, whose kernels the input adjusts by group.
    fn convolutions(&self) -> Modules {
        let kernel = self.keys.size("conv_kernel_size")?;
        let Some((kernel, group)) = kernel.zip(self.keys.size("conv_group_size")?) else {
            return Ok(Vec::new());
        };
        let base = [
            axis(2, &[]),
            axis(kernel, &["conv_kernel_size"]),
            self.hidden,
        ];
        let changes = (2 * kernel).saturating_mul(self.hidden.size / group);
        let changes = axis(changes, &["conv_kernel_size", "conv_group_size"]);
        let around = |module| {
            let projection = format!("{module}.kernel_projection.weight");
            [
                self.in_each_layer(&format!("{module}.base_kernel"), &base),
                self.in_each_layer(&projection, &[changes, self.hidden]),
            ]
            .concat()
        };
        Ok(["attention_conv", "mlp_conv"].map(around).concat())
    }

    fn selector(&self) -> Modules {
        let Some(rank) = self.keys.size("selector_rank")? else {
            return Ok(Vec::new());
        };
        if let Some(stated) = self.keys.first("selector_rank") {
            const KEY: &str = "selector_top_k";
            if stated.section.required_count(KEY)? > self.outputs.size {
                let fault = "asks for more candidates than the draft has tokens";
                return Err(stated
                    .section
                    .bad_value(KEY, fault, "what it was trained with"));
            }
        }
        let rank = axis(rank, &["selector_rank"]);
        Ok(vec![
            self.top(
                "candidate_selector.hidden_projection.weight",
                &[rank, self.hidden],
            ),
            self.top(
                "candidate_selector.predecessor_codebook",
                &[self.vocab, rank],
            ),
            self.top("candidate_selector.successor_codebook", &[self.vocab, rank]),
        ])
    }

    fn markov_head(&self) -> Modules {
        let Some(rank) = self.keys.size(Dflash::MARKOV_RANK)? else {
            return Ok(Vec::new());
        };
        let rank = axis(rank, &["markov_rank"]);
        let mut tensors = vec![
            self.top("markov_head.markov_w1.weight", &[self.vocab, rank]),
            self.top("markov_head.markov_w2.weight", &[self.outputs, rank]),
        ];
        let inputs = |ranks| axis(self.hidden.size + ranks * rank.size, rank.keys);
        tensors.extend(match self.keys.text("markov_head_type") {
            Some("gated") => self.with_bias("markov_head.gate_proj", rank, inputs(1)),
            Some("rnn") => self.with_bias("markov_head.joint_proj", rank.times(3), inputs(2)),
            _ => return Ok(tensors),
        });
        Ok(tensors)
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
        let tensors = self.with_bias("confidence_head.proj", axis(1, &[]), inputs);
        Ok(tensors.map(|tensor| tensor.required_if(false)).into())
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
