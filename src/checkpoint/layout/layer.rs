//! The tensors of one decoder layer.

use super::{Axis, Layout, axis};
use crate::checkpoint::{Experts, Latent};

impl Layout<'_> {
    /// Attention reads `input` values, which in EAGLE3 is twice the layer's width.
    pub(super) fn layer(&mut self, prefix: &str, index: usize, input: Axis, input_norm: bool) {
        let attention = format!("{prefix}self_attn.");
        match self.block.latent {
            Some(latent) => self.latent_attention(&attention, input, latent),
            None => self.grouped_attention(&attention, input),
        }
        let mlp = format!("{prefix}mlp.");
        match self.block.experts_in(index) {
            Some(experts) => self.experts(&mlp, experts),
            None => self.mlp(&mlp, axis(self.block.intermediate, &["intermediate_size"])),
        }
        if input_norm {
            self.norm(format!("{prefix}input_layernorm"));
        }
        self.norm(format!("{prefix}post_attention_layernorm"));
    }

    fn grouped_attention(&mut self, prefix: &str, input: Axis) {
        let block = self.block;
        let mixed = axis(
            block.heads * block.head_dim,
            &["num_attention_heads", "head_dim"],
        );
        let queries = axis(mixed.size << u8::from(block.output_gate), mixed.keys);
        let keys = axis(
            block.kv_heads * block.head_dim,
            &["num_key_value_heads", "head_dim"],
        );
        for (name, outputs) in [("q_proj", queries), ("k_proj", keys), ("v_proj", keys)] {
            self.linear(format!("{prefix}{name}"), outputs, input, block.qkv_bias);
        }
        self.linear(
            format!("{prefix}o_proj"),
            self.hidden,
            mixed,
            block.output_bias,
        );
        for name in ["q_norm", "k_norm"].into_iter().filter(|_| block.qk_norm) {
            let head = axis(block.head_dim, &["head_dim"]);
            self.add(format!("{prefix}{name}.weight"), &[head], true);
        }
    }

    fn latent_attention(&mut self, prefix: &str, input: Axis, latent: Latent) {
        const QUERY_KEYS: &[&str] = &[
            "num_attention_heads",
            "qk_nope_head_dim",
            "qk_rope_head_dim",
        ];
        const VALUE_KEYS: &[&str] = &["num_attention_heads", "qk_nope_head_dim", "v_head_dim"];
        let (heads, name) = (self.block.heads, |name: &str| format!("{prefix}{name}"));
        let queries = axis(heads * (latent.plain_dim + latent.rope_dim), QUERY_KEYS);
        match latent.query_rank.map(|rank| axis(rank, &["q_lora_rank"])) {
            Some(rank) => {
                self.linear(name("q_a_proj"), rank, input, false);
                self.add(name("q_a_layernorm.weight"), &[rank], true);
                self.linear(name("q_b_proj"), queries, rank, false);
            }
            None => self.linear(name("q_proj"), queries, input, false),
        }
        let rank = axis(latent.kv_rank, &["kv_lora_rank"]);
        let with_rope = axis(
            rank.size + latent.rope_dim,
            &["kv_lora_rank", "qk_rope_head_dim"],
        );
        let expanded = axis(heads * (latent.plain_dim + latent.value_dim), VALUE_KEYS);
        let mixed = axis(
            heads * latent.value_dim,
            &["num_attention_heads", "v_head_dim"],
        );
        self.linear(name("kv_a_proj_with_mqa"), with_rope, input, false);
        self.add(name("kv_a_layernorm.weight"), &[rank], true);
        self.linear(name("kv_b_proj"), expanded, rank, false);
        self.linear(name("o_proj"), self.hidden, mixed, false);
        if let Some(width) = latent.index_dim.filter(|_| input.size == self.hidden.size) {
            self.linear(
                name("indexer.wk"),
                axis(width, &["index_head_dim"]),
                input,
                false,
            );
        }
    }

    fn mlp(&mut self, prefix: &str, inner: Axis) {
        let (hidden, bias) = (self.hidden, self.block.mlp_bias);
        self.linear(format!("{prefix}gate_proj"), inner, hidden, bias);
        self.linear(format!("{prefix}up_proj"), inner, hidden, bias);
        self.linear(format!("{prefix}down_proj"), hidden, inner, bias);
    }

    fn experts(&mut self, prefix: &str, experts: &Experts) {
        let (hidden, name) = (self.hidden, |name: &str| format!("{prefix}{name}"));
        let count = axis(experts.count, &["n_routed_experts", "num_experts"]);
        let inner = axis(experts.width, &["moe_intermediate_size"]);
        self.linear(name("gate"), count, hidden, false);
        self.add(
            name("gate.e_score_correction_bias"),
            &[count],
            experts.router_bias,
        );
        if experts.fused {
            let both = axis(2 * inner.size, inner.keys);
            self.add(name("experts.gate_up_proj"), &[count, both, hidden], true);
            self.add(name("experts.down_proj"), &[count, hidden, inner], true);
        }
        for expert in (0..experts.count).filter(|_| !experts.fused) {
            self.mlp(&name(&format!("experts.{expert}.")), inner);
        }
        if experts.shared > 0 {
            let keys = &["n_shared_experts", "moe_intermediate_size"];
            self.mlp(
                &name("shared_experts."),
                axis(experts.shared * inner.size, keys),
            );
        }
        if let Some(width) = experts.gated_shared {
            let inner = axis(width, &["shared_expert_intermediate_size"]);
            self.mlp(&name("shared_expert."), inner);
            self.linear(name("shared_expert_gate"), axis(1, &[]), hidden, false);
        }
    }
}
