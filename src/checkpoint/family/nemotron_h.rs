//! Nemotron-H and Nemotron 3, in which a layer is Mamba-2, attention, an MLP or experts alone.
//! The MTP module is a layer of attention and one of experts.

use serde_json::{Value, json};

use super::definition::{Family, Runs};
use super::parts::{Attention, HeadKeys, Layer, Role};
use crate::checkpoint::json::Section;
use crate::checkpoint::mtp_style::MtpStyle;
use crate::checkpoint::spec::{
    Activation, Axis, Expected, LinearSpec, MambaSpec, MlpSpec, Op, RopeSpec, Sublayer, axis,
};
use crate::finding::{Code, Finding};

pub const FAMILY: Family = Family {
    model_types: &["nemotron_h"],
    describe: Some(describe),
    runs: Runs::IfEveryKeyIsKnown(KEYS),
    mtp: Some(MtpStyle::Nemotron),
    layers: listed_layers,
    epsilon_key: "layer_norm_epsilon",
    defaults: &[
        ("conv_kernel", 4.0),
        ("head_dim", 128.0),
        ("layer_norm_epsilon", 1e-5),
        ("mamba_head_dim", 64.0),
        ("mamba_num_heads", 128.0),
        ("n_groups", 8.0),
        ("n_shared_experts", 1.0),
        ("num_key_value_heads", 8.0),
        ("ssm_state_size", 128.0),
    ],
    ..Family::OUTLINED
};

/// The keys of RoPE and of the time step are harmless: the engines apply no RoPE and no limit.
const KEYS: &str = "attention_head_dim chunk_size conv_kernel expand hidden_dropout \
    hybrid_override_pattern keep_mtp_spec_in_bf16 layer_norm_epsilon layers_block_type \
    mamba_chunk_size mamba_conv_bias mamba_d_conv mamba_dt_init_floor mamba_dt_limit mamba_dt_max \
    mamba_dt_min mamba_expand mamba_head_dim mamba_hidden_act mamba_n_groups mamba_num_groups \
    mamba_num_heads mamba_proj_bias mamba_ssm_cache_dtype mamba_state_dim mlp_hidden_act \
    moe_intermediate_size moe_latent_size moe_shared_expert_intermediate_size \
    moe_shared_expert_overlap mtp_hybrid_override_pattern mtp_layers_block_type n_group n_groups \
    n_routed_experts n_shared_experts norm_eps norm_topk_prob num_experts_per_tok \
    num_local_experts num_logits_to_keep num_query_groups partial_rotary_factor \
    rescale_prenorm_residual residual_in_fp32 routed_scaling_factor ssm_state_size \
    time_step_floor time_step_limit time_step_max time_step_min time_step_rank topk_group \
    use_bias use_conv_bias use_mamba_kernels";

const LIST: &str = "layers_block_type";
const PATTERN: &str = "hybrid_override_pattern";

type Mixer = fn(&Layer) -> Result<Op, Finding>;

/// Each kind of layer, with its letter in the pattern and its names in the list.
const MIXERS: [(&[&str], Mixer); 4] = [
    (&["M", "mamba", "linear_attention"], mamba),
    (&["*", "attention", "full_attention"], attention),
    (&["-", "mlp"], mlp),
    (&["E", "moe"], experts),
];

/// Its config may count the layers only by giving the kind of each.
fn listed_layers(sizes: &Section) -> Option<usize> {
    let listed = sizes.get(LIST).and_then(Value::as_array);
    let layers = listed.map(Vec::len).or(sizes.text(PATTERN).map(str::len));
    layers.filter(|layers| *layers > 0)
}

fn describe(layer: &Layer) -> Result<Vec<Sublayer>, Finding> {
    layer.config.runs_only_with("mlp_hidden_act", "relu2");
    if layer.role == Role::Mtp {
        return mtp_module(layer);
    }
    let sizes = layer.config.sizes;
    let index = layer.index;
    let (key, kind) = match sizes.get(LIST) {
        Some(listed) => (LIST, listed.get(index).and_then(Value::as_str)),
        None => (
            PATTERN,
            sizes.text(PATTERN).and_then(|all| all.get(index..=index)),
        ),
    };
    let kind = kind.unwrap_or_default();
    let Some((_, mixer)) = MIXERS.iter().find(|(names, _)| names.contains(&kind)) else {
        let fault = format!("gives layer {index} no kind that is known");
        return Err(sizes.bad_value(key, &fault, "the kind of each layer"));
    };
    Ok(vec![sublayer(layer, *mixer)?])
}

fn sublayer(layer: &Layer, mixer: Mixer) -> Result<Sublayer, Finding> {
    let norm = layer.config.norm(layer.name("norm"), layer.config.hidden)?;
    Ok(Sublayer::new(Some(norm), mixer(layer)?))
}

fn mtp_module(layer: &Layer) -> Result<Vec<Sublayer>, Finding> {
    let sizes = layer.config.sizes;
    let usual = [
        json!("*E"),
        json!(["attention", "moe"]),
        json!(["full_attention", "moe"]),
    ];
    let is_unusual = |key: &&str| sizes.get(key).is_some_and(|kinds| !usual.contains(kinds));
    let mut keys = ["mtp_hybrid_override_pattern", "mtp_layers_block_type"].into_iter();
    if let Some(key) = keys.find(is_unusual) {
        let message = format!("the MTP module's `{key}` is not attention and then experts");
        let help = "that is the one layout that is audited; measure this pair on its engine";
        return Err(
            Finding::new(Code::UnknownArchitecture, message, help).at(sizes.label(key, "here"))
        );
    }
    let numbered = |number| Layer {
        prefix: layer.name(number),
        ..*layer
    };
    Ok(vec![
        sublayer(&numbered("0."), attention)?,
        sublayer(&numbered("1."), experts)?,
    ])
}

fn mamba(layer: &Layer) -> Result<Op, Finding> {
    let config = layer.config;
    config.runs_only_with("mamba_hidden_act", "silu");
    // The config's class has a second name for three keys, which comes first.
    let has = |key| config.sizes.get(key).is_some();
    let keys: HeadKeys = if has("mamba_n_groups") {
        &[
            "mamba_n_groups",
            "ssm_state_size",
            "mamba_num_heads",
            "mamba_head_dim",
        ]
    } else {
        &[
            "n_groups",
            "ssm_state_size",
            "mamba_num_heads",
            "mamba_head_dim",
        ]
    };
    let kernel = if has("mamba_d_conv") {
        &["mamba_d_conv"]
    } else {
        &["conv_kernel"]
    };
    let conv_bias = config.switch("mamba_conv_bias");
    let conv_bias = conv_bias.or(config.switch("use_conv_bias")).unwrap_or(true);

    let mut recurrence = layer.recurrence("mixer.", keys, kernel)?;
    let vector = |name, size| Expected::new(layer.name(name), &[size]).allowing_zeros();
    let channels = recurrence.conv.axes[0];
    recurrence.conv_bias = conv_bias.then(|| vector("mixer.conv1d.bias", channels));
    let heads = recurrence.heads;
    let values = axis(heads.value_channels(), &keys[2..]);
    let projected = axis(values.size + channels.size + heads.values, keys);
    let bias = config.switch("use_bias").unwrap_or(false);
    let output = LinearSpec::new(layer.name("mixer.out_proj"), config.hidden, values);
    Ok(Op::Mamba(Box::new(MambaSpec {
        input: layer.linear("mixer.in_proj", projected).with_bias(bias),
        recurrence,
        skip: vector("mixer.D", axis(heads.values, &keys[2..3])),
        norm: config.norm(layer.name("mixer.norm"), values)?,
        output: output.with_bias(bias),
    })))
}

/// Neither transformers nor the engines give it biases, whatever the config says.
fn attention(layer: &Layer) -> Result<Op, Finding> {
    let with = Attention {
        module: "mixer",
        qkv_bias: false,
        output_bias: false,
        ..Attention::of_llama(layer)?
    };
    let heads = layer.heads(with.module)?;
    Ok(Op::Attention(layer.attention_of(
        &with,
        heads,
        RopeSpec::NONE,
    )?))
}

fn mlp(layer: &Layer) -> Result<Op, Finding> {
    let size = layer.size(&["intermediate_size"])?;
    Ok(Op::Mlp(squared_relu(layer, "mixer.", size)))
}

fn squared_relu(layer: &Layer, prefix: &str, intermediate: Axis) -> MlpSpec {
    MlpSpec {
        bias: layer.config.switch("mlp_bias").unwrap_or(false),
        activation: Activation::SquaredRelu,
        ..layer.swiglu(prefix, intermediate)
    }
}

/// The routed ones have no biases, and may work in a smaller, latent size.
fn experts(layer: &Layer) -> Result<Op, Finding> {
    let config = layer.config;
    let renormalise = config.switch("norm_topk_prob").unwrap_or(true);
    let mut moe = layer.required_moe("mixer.", &["moe_intermediate_size"], renormalise)?;
    layer.route_by_sigmoid(&mut moe, true);
    moe.experts.mlp.activation = Activation::SquaredRelu;
    if let Some(size) = config.sizes.count("moe_latent_size")? {
        let latent = axis(size, &["moe_latent_size"]);
        let bias = config.switch("mlp_bias").unwrap_or(false);
        moe.experts.mlp.hidden = latent;
        let linears = [
            layer.linear("mixer.fc1_latent_proj", latent),
            LinearSpec::new(layer.name("mixer.fc2_latent_proj"), config.hidden, latent),
        ];
        moe.latent = Some(linears.map(|linear| linear.with_bias(bias)));
    }
    if let shared @ 1.. = config.whole_number("n_shared_experts") {
        let size = layer.size(&["moe_shared_expert_intermediate_size"])?;
        let mlp = squared_relu(layer, "mixer.shared_experts.", size.times(shared));
        moe.shared_expert = Some(mlp);
    }
    Ok(Op::Moe(moe))
}
