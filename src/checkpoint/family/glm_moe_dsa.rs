//! GLM-5 to 5.2, which have DeepSeek V3.2's layers, and GLM-4.7-Flash, which has V3's.

use super::deepseek;
use super::definition::Family;

pub const FAMILY: Family = Family {
    model_types: &["glm_moe_dsa"],
    defaults: &[
        ("first_k_dense_replace", 3.0),
        ("index_head_dim", 128.0),
        ("index_n_heads", 32.0),
        ("index_skip_topk_offset", 2.0),
        ("indexer_rope_interleave", 1.0),
        ("n_shared_experts", 1.0),
        ("routed_scaling_factor", 2.5),
    ],
    ..deepseek::V3_2
};

pub const LITE: Family = Family {
    model_types: &["glm4_moe_lite"],
    describe: deepseek::V3.describe,
    defaults: &[
        ("first_k_dense_replace", 1.0),
        ("n_shared_experts", 1.0),
        ("routed_scaling_factor", 1.8),
    ],
    ..deepseek::V3_2
};
