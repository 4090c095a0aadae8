//! From llama.cpp's tensors to the hub's: their names, and what the converter did to each.

use super::architectures::Architecture;
use super::keys::Keys;
use crate::checkpoint::conversion::{Conversion, Fold, Shuffle};
use crate::checkpoint::tensors::{Listing, TensorInfo, Tensors};
use crate::support::limits::GGUF_ENTRIES;

/// Each is llama.cpp's module and then the hub's, after the root.
const AT_THE_TOP: &str = "token_embd embed_tokens  output_norm norm  fc fc";
const IN_A_LAYER: &str = "attn_norm input_layernorm  attn_norm_2 hidden_norm  \
    attn_q self_attn.q_proj  attn_k self_attn.k_proj  attn_v self_attn.v_proj  \
    attn_output self_attn.o_proj  attn_q_norm self_attn.q_norm  attn_k_norm self_attn.k_norm  \
    ffn_norm post_attention_layernorm  post_attention_norm post_attention_layernorm  \
    ffn_gate mlp.gate_proj  ffn_up mlp.up_proj  ffn_down mlp.down_proj  ffn_gate_inp mlp.gate  \
    ffn_gate_exps mlp.experts.*.gate_proj  ffn_up_exps mlp.experts.*.up_proj  \
    ffn_down_exps mlp.experts.*.down_proj  ffn_gate_inp_shexp mlp.shared_expert_gate  \
    ffn_gate_shexp mlp.shared_expert.gate_proj  ffn_up_shexp mlp.shared_expert.up_proj  \
    ffn_down_shexp mlp.shared_expert.down_proj";
const IN_A_RECURRENCE: &str = "attn_qkv in_proj_qkv  attn_gate in_proj_z  ssm_alpha in_proj_a  \
    ssm_beta in_proj_b  ssm_conv1d conv1d  ssm_norm norm  ssm_out out_proj";
const AROUND_AN_MTP_LAYER: &str = "nextn.eh_proj fc  nextn.enorm pre_fc_norm_embedding  \
    nextn.hnorm pre_fc_norm_hidden  nextn.shared_head_norm norm";

fn look_up(table: &'static str, module: &str) -> Option<&'static str> {
    let mut pairs = table.split("  ").filter_map(|pair| pair.split_once(' '));
    pairs
        .find(|(theirs, _)| *theirs == module)
        .map(|(_, ours)| ours)
}

/// A file with an MTP layer and no decoder still has the decoder's last norm, which the layer uses
/// only if it has none of its own.
pub fn keep_only_the_mtp_layer(tensors: &mut Tensors) {
    let has = |prefix| tensors.with_prefix(prefix).next().is_some();
    if has("mtp.")
        && !has("model.layers.")
        && let Some(norm) = tensors.by_name.remove("model.norm.weight")
    {
        tensors
            .by_name
            .entry("mtp.norm.weight".to_owned())
            .or_insert(norm);
    }
}

pub struct Names<'a> {
    pub architecture: &'a Architecture,
    pub keys: &'a Keys<'a>,
}

impl Names<'_> {
    /// What a tensor is on the hub. Stacked experts come apart. The error says why it is not read.
    pub fn convert(&self, name: &str, mut info: TensorInfo) -> Result<Listing, String> {
        let unknown = || format!("it has the tensor `{name:.80}`");
        let ours = self.name(name, self.keys.layers()?).ok_or_else(unknown)?;
        match info.shape[..] {
            [size] if ours.ends_with("shared_expert_gate.weight") => info.shape = vec![1, size],
            [channels, taps] if ours.ends_with("conv1d.weight") => {
                info.shape = vec![channels, 1, taps]
            }
            _ => {}
        }
        info.conversion = self.conversion(&ours, &info.shape)?;
        if !ours.contains('*') {
            return Ok(vec![(ours, info)]);
        }
        let [experts, rows, columns] = info.shape[..] else {
            return Err(unknown());
        };
        if Some(experts) != self.keys.count("expert_count") || experts as u64 > info.size() {
            return Err(format!("`{name}` does not have `expert_count` experts"));
        }
        GGUF_ENTRIES.check(experts)?;
        let size = info.size() / experts.max(1) as u64;
        let expert = |number: usize| {
            let start = info.bytes.start + number as u64 * size;
            let own = TensorInfo {
                shape: vec![rows, columns],
                bytes: start..start + size,
                ..info.clone()
            };
            (ours.replace('*', &number.to_string()), own)
        };
        Ok((0..experts).map(expert).collect())
    }

    fn name(&self, name: &str, layers: usize) -> Option<String> {
        let Architecture {
            root, is_hybrid, ..
        } = *self.architecture;
        let Some(rest) = name.strip_prefix("blk.") else {
            return match (name, self.architecture.name) {
                ("d2t", _) => Some(name.to_owned()),
                ("output.weight", _) => Some("lm_head.weight".to_owned()),
                ("enc.output_norm.weight", "eagle3") => Some("input_norm.weight".to_owned()),
                ("enc.output_norm.weight", "dflash") => Some("hidden_norm.weight".to_owned()),
                _ => Some(format!(
                    "{root}{}.weight",
                    look_up(AT_THE_TOP, name.strip_suffix(".weight")?)?
                )),
            };
        };
        let (number, rest) = rest.split_once('.')?;
        let number: usize = number.parse().ok()?;
        let layer = match number.checked_sub(layers) {
            Some(number) if is_hybrid => format!("mtp.layers.{number}."),
            _ if self.architecture.name == "eagle3" && number == 0 => "midlayer.".to_owned(),
            _ => format!("{root}layers.{number}."),
        };
        let (module, kind) = match rest {
            "ssm_a" if is_hybrid => return Some(format!("{layer}linear_attn.A_log")),
            "ssm_dt.bias" if is_hybrid => return Some(format!("{layer}linear_attn.dt_bias")),
            _ => rest
                .rsplit_once('.')
                .filter(|(_, kind)| ["weight", "bias"].contains(kind))?,
        };
        let of_a_hybrid = |table, prefix: &str| {
            Some(format!(
                "{prefix}{}",
                look_up(table, module).filter(|_| is_hybrid)?
            ))
        };
        let module = look_up(IN_A_LAYER, module)
            .map(|ours| format!("{layer}{ours}"))
            .or_else(|| of_a_hybrid(IN_A_RECURRENCE, &format!("{layer}linear_attn.")))
            .or_else(|| of_a_hybrid(AROUND_AN_MTP_LAYER, "mtp.").filter(|_| number == layers))?;
        Some(format!("{module}.{kind}"))
    }

    fn conversion(&self, name: &str, shape: &[usize]) -> Result<Conversion, String> {
        let is_hybrid = self.architecture.is_hybrid;
        let fold = match name {
            "d2t" => Some(Fold::PlusIndex),
            _ if name.ends_with("A_log") => Some(Fold::NegativeExp),
            _ if is_hybrid && name.contains("norm") && !name.contains("linear_attn.") => {
                Some(Fold::PlusOne)
            }
            _ => None,
        };
        let is_by_column = shape.len() == 1 || name.ends_with("out_proj.weight");
        let places = if is_by_column {
            shape.last()
        } else {
            shape.first()
        };
        let shuffle = self.shuffle(name)?;
        // One that does not fit belongs to a tensor of the wrong shape, which the audit reports.
        let shuffle = shuffle.filter(|own| places.is_some_and(|places| own.fits(*places)));
        Ok(Conversion {
            rows: shuffle.filter(|_| !is_by_column),
            columns: shuffle.filter(|_| is_by_column),
            fold,
        })
    }

    fn shuffle(&self, name: &str) -> Result<Option<Shuffle>, String> {
        let keys = self.keys;
        if self.architecture.interleaves_rope
            && (name.contains(".q_proj.") || name.contains(".k_proj."))
        {
            let inner = keys.head_size()? / 2;
            return Ok(Some(Shuffle {
                first: 0,
                outer: 2,
                inner,
                piece: 1,
            }));
        }
        let Some((_, module)) = name.split_once("linear_attn.") else {
            return Ok(None);
        };
        // The value heads that share a key head are neighbours on the hub, and take turns in a GGUF.
        let (outer, values) = (
            keys.required("ssm.group_count")?,
            keys.required("ssm.time_step_rank")?,
        );
        let value_size = keys.required("ssm.inner_size")? / values;
        let queries_and_keys = (outer * keys.required("ssm.state_size")?).saturating_mul(2);
        let (first, piece) = match module.split('.').next() {
            Some("in_proj_qkv" | "conv1d") => (queries_and_keys, value_size),
            Some("in_proj_z" | "out_proj") => (0, value_size),
            Some("in_proj_a" | "in_proj_b" | "A_log" | "dt_bias") => (0, 1),
            _ => return Ok(None),
        };
        let inner = values / outer;
        Ok((inner > 1).then_some(Shuffle {
            first,
            outer,
            inner,
            piece,
        }))
    }
}
