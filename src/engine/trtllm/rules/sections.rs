//! The tables of its YAML file beside `speculative_config` (llmapi/llm_args.py).

use super::coverage::unaudited;
use super::keys::refuse_unknown;
use super::values::{self, Takes};
use crate::engine::FlagCase;
use crate::engine::flags::object_of;
use crate::engine::trtllm::flags;
use crate::finding::Code;

pub struct Section {
    flag: &'static str,
    may_be_null: bool,
    /// These change neither what is drafted nor what is accepted.
    audited: &'static [(&'static str, Takes)],
}

const MOE_BACKENDS: [&str; 8] = [
    "AUTO", "CUTLASS", "CUTEDSL", "WIDEEP", "TRTLLM", "DEEPGEMM", "VANILLA", "TRITON",
];

static SECTIONS: [Section; 3] = [
    Section {
        flag: "--kv-cache-config",
        may_be_null: false,
        audited: &[
            ("enable_block_reuse", Takes::Switch),
            ("enable_partial_reuse", Takes::Switch),
            ("copy_on_partial_reuse", Takes::Switch),
            ("onboard_blocks", Takes::Switch),
            ("use_uvm", Takes::Switch),
            ("use_kv_cache_manager_v2", Takes::SwitchAt(false)),
            ("free_gpu_memory_fraction", Takes::Fraction),
            ("max_tokens", Takes::Whole),
            ("max_gpu_total_bytes", Takes::Count),
            ("host_cache_size", Takes::Whole),
            ("secondary_offload_min_priority", Takes::Whole),
            ("event_buffer_max_size", Takes::Whole),
            ("tokens_per_block", Takes::Positive),
            ("dtype", Takes::OneOf(&["auto", "fp8"])),
            ("mamba_ssm_cache_dtype", Takes::OneOf(&["auto", "float32"])),
        ],
    },
    Section {
        flag: "--cuda-graph-config",
        may_be_null: true,
        audited: &[
            ("batch_sizes", Takes::Wholes),
            ("max_batch_size", Takes::Count),
            ("enable_padding", Takes::Switch),
        ],
    },
    Section {
        flag: "--moe-config",
        may_be_null: false,
        audited: &[
            ("backend", Takes::OneOf(&MOE_BACKENDS)),
            ("max_num_tokens", Takes::Whole),
            ("disable_finalize_fusion", Takes::Switch),
            ("use_low_precision_moe_combine", Takes::SwitchAt(false)),
        ],
    },
];

/// The keys of these tables whose default is null.
const UNSET: &str = "max_tokens max_attention_window sink_token_length host_cache_size \
    cross_kv_cache_fraction secondary_offload_min_priority batch_sizes max_num_tokens load_balancer";

impl Section {
    pub fn of(flag: &str) -> Option<&'static Self> {
        SECTIONS.iter().find(|own| own.flag == flag)
    }

    /// `name` is its key in the YAML file.
    pub fn check(&self, case: &mut FlagCase, name: &str) {
        let text = case.flags.text(self.flag).unwrap_or_default();
        let is_a_table = text.trim_start().starts_with('{');
        let is_off = self.may_be_null && ["None", "null"].contains(&text);
        if !is_a_table && !is_off {
            let what = format!("takes a table for `{name}`");
            case.report(Code::EngineFlags, what, "give it some keys, or remove it");
        }
        let mut given = object_of(&case.flags.keys(self.flag));
        refuse_unknown(case, name, &given);
        given.retain(|key, value| {
            let is_unset = value.is_null() && UNSET.split(' ').any(|own| own == key);
            !is_unset && case.release.can("key", &format!("{name}.{key}"))
        });
        for (key, value) in &given {
            values::check(case, self.audited, key, value);
        }
        // It takes both only if the list is the one that it would have made of the number.
        let has_a_limit = given.get("max_batch_size").and_then(flags::whole) > Some(0);
        if has_a_limit && given.contains_key("batch_sizes") {
            unaudited(case, "is given both `batch_sizes` and `max_batch_size`");
        }
    }
}
