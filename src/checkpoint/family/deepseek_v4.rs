//! DeepSeek V4, under the names of its reference code or under transformers'. Hyper-connections
//! give its residual `hc_mult` streams. A tap is their mean, so it has the hidden size as in any
//! other family.

use super::definition::{Family, Runs};
use super::parts::{Layer, Role};
use crate::checkpoint::mtp_style::MtpStyle;
use crate::checkpoint::spec::{Activation, Expected, MlpSpec, Op, Scoring, Sublayer, axis};
use crate::finding::Finding;

pub const FAMILY: Family = Family {
    model_types: &["deepseek_v4", "deepseek_ref"],
    describe: Some(describe),
    runs: Runs::IfEveryKeyIsKnown(KEYS),
    mtp: Some(MtpStyle::DeepSeekV4),
    defaults: &[
        ("compress_rate_csa", 4.0),
        ("compress_rate_hca", 128.0),
        ("compress_rope_theta", 160_000.0),
        ("hc_eps", 1e-6),
        ("hc_mult", 4.0),
        ("hc_sinkhorn_iters", 20.0),
        ("head_dim", 512.0),
        ("index_head_dim", 128.0),
        ("index_n_heads", 64.0),
        ("index_topk", 512.0),
        ("n_shared_experts", 1.0),
        ("num_hash_layers", 3.0),
        ("o_groups", 8.0),
        ("o_lora_rank", 1024.0),
        ("q_lora_rank", 1024.0),
        ("rope_theta", 10_000.0),
        ("routed_scaling_factor", 1.5),
        ("sliding_window", 128.0),
        ("swiglu_limit", 10.0),
    ],
    ..Family::OUTLINED
};

/// `compress` and `main` are the two parts of `rope_parameters`. Nothing reads V3's keys here.
const KEYS: &str = "compress compress_rate_csa compress_rate_hca compress_rates compress_ratios \
    compress_rope_theta dspark_block_size dspark_markov_rank dspark_target_layer_ids ep_size \
    expert_dtype hc_eps hc_mult hc_sinkhorn_iters index_head_dim index_n_heads index_topk \
    kv_lora_rank layer_types main mlp_layer_types moe_intermediate_size n_group n_mtp_layers \
    n_routed_experts n_shared_experts norm_topk_prob num_experts_per_tok num_hash_layers \
    num_local_experts o_groups o_lora_rank partial_rotary_factor q_lora_rank qk_nope_head_dim \
    qk_rope_head_dim routed_scaling_factor router_jitter_noise scoring_func sliding_window \
    swiglu_limit topk_group topk_method v_head_dim enable_confidence_head sample_from_anchor";

fn describe(layer: &Layer) -> Result<Vec<Sublayer>, Finding> {
    let config = layer.config;
    let sublayer = |norm, connection, op| -> Result<_, Finding> {
        let norm = config.norm(layer.name(&layer.either("", norm)), config.hidden)?;
        let connection = layer.name(&layer.either("", connection));
        Ok(Sublayer {
            hyper_connection: Some(config.hyper_connection(&connection)?),
            ..Sublayer::new(Some(norm), op)
        })
    };
    Ok(vec![
        sublayer(
            ["attn_norm", "input_layernorm"],
            ["hc_attn_", "attn_hc."],
            layer.compressed_attention()?,
        )?,
        sublayer(
            ["ffn_norm", "post_attention_layernorm"],
            ["hc_ffn_", "ffn_hc."],
            feed_forward(layer)?,
        )?,
    ])
}

fn feed_forward(layer: &Layer) -> Result<Op, Finding> {
    let config = layer.config;
    let module = layer.either("", ["ffn.", "mlp."]);
    let renormalise = config.switch("norm_topk_prob").unwrap_or(true);
    let Some(mut moe) = layer.moe_of(&module, &["moe_intermediate_size"], renormalise)? else {
        let expected = "the number in the weights";
        return Err(config
            .sizes
            .bad_value("n_routed_experts", "counts no experts", expected));
    };
    moe.routing.scoring = scoring(layer);
    moe.routing.scale = config.number("routed_scaling_factor").unwrap_or(1.0) as f32;
    if is_routed_by_token(layer) {
        let axes = [
            layer.size(&["vocab_size"])?,
            layer.size(&["num_experts_per_tok"])?,
        ];
        let table = Expected::new(layer.name(&format!("{module}gate.tid2eid")), &axes);
        moe.experts_by_token = Some(table.of_token_ids());
    } else {
        let bias = layer.either(&module, ["gate.bias", "gate.e_score_correction_bias"]);
        let bias = Expected::new(layer.name(&bias), &[moe.experts.count]);
        moe.correction_bias = Some(bias.allowing_zeros());
    }

    let inner = moe.experts.mlp.intermediate;
    let first = format!("{module}experts.0.");
    moe.experts.mlp = clamped(layer, &first, moe.experts.mlp.clone());
    let shared = config
        .whole_number("n_shared_experts")
        .saturating_mul(inner.size);
    if shared > 0 {
        let module = format!("{module}shared_experts.");
        let size = axis(shared, &["n_shared_experts", "moe_intermediate_size"]);
        moe.shared_expert = Some(MlpSpec {
            bias: config.switch("mlp_bias").unwrap_or(false),
            ..clamped(layer, &module, layer.swiglu(&module, size))
        });
    }
    Ok(Op::Moe(moe))
}

/// An expert, with the names that the one in `module` has.
fn clamped(layer: &Layer, module: &str, mut mlp: MlpSpec) -> MlpSpec {
    if layer.either(module, ["w1", "gate_proj"]).ends_with("w1") {
        mlp.modules = ["w1", "w3", "w2"];
    }
    if let Some(limit) = layer
        .config
        .number("swiglu_limit")
        .filter(|limit| *limit > 0.0)
    {
        mlp.activation = Activation::ClampedSilu {
            limit: limit as f32,
        };
    }
    mlp
}

fn scoring(layer: &Layer) -> Scoring {
    match layer.config.sizes.text("scoring_func") {
        None | Some("sqrtsoftplus") => Scoring::SqrtSoftplus,
        Some("sigmoid") => Scoring::Sigmoid {
            groups: 1,
            chosen_groups: 1,
        },
        Some(other) => {
            layer
                .config
                .cannot_run(format!("experts scored by `{other:.40}`"));
            Scoring::SqrtSoftplus
        }
    }
}

fn is_routed_by_token(layer: &Layer) -> bool {
    let kinds = [("hash_moe", true), ("moe", false)];
    layer.role == Role::Decoder
        && (layer.kind_in("mlp_layer_types", &kinds))
            .unwrap_or_else(|| layer.index < layer.config.whole_number("num_hash_layers"))
}
