//! A layer's feed-forward half: one MLP, or a router and its experts.

use super::layer::Layer;
use crate::checkpoint::spec::{
    Axis, Expected, ExpertsSpec, Fused, LinearSpec, MlpSpec, MoeSpec, Op, Routing, Scoring, axis,
};
use crate::finding::Finding;
use crate::support::limits::EXPERTS;

/// Each counts the routed experts, in some family.
pub const EXPERT_KEYS: &[&str] = &[
    "n_routed_experts",
    "num_experts",
    "num_local_experts",
    "moe_num_experts",
];

impl Layer<'_> {
    pub fn swiglu(&self, prefix: &str, intermediate: Axis) -> MlpSpec {
        MlpSpec::swiglu(self.name(prefix), self.config.hidden, intermediate)
    }

    pub fn mlp(&self) -> Result<Op, Finding> {
        self.mlp_of(&["intermediate_size"])
    }

    /// With the intermediate size under another key.
    pub fn mlp_of(&self, key: &'static [&'static str; 1]) -> Result<Op, Finding> {
        let sizes = self.config.sizes;
        Ok(Op::Mlp(MlpSpec {
            bias: sizes.flag("mlp_bias")?.unwrap_or(false),
            ..self.swiglu("mlp.", axis(sizes.required_count(key[0])?, key))
        }))
    }

    pub fn limit_experts(&self, key: &str, count: usize) -> Result<(), Finding> {
        if EXPERTS.allows(count * self.config.layers) {
            return Ok(());
        }
        let fault = format!("is {count}, which is over the limit of {EXPERTS}");
        Err(self
            .config
            .sizes
            .bad_value(key, &fault, "the number in the weights"))
    }

    /// Stored one by one or fused, as the weights show.
    pub fn routed_experts(&self, count: Axis, mlp: MlpSpec) -> ExpertsSpec {
        let down = format!("{}down_proj", mlp.prefix);
        let tensors = self.config.tensors;
        let is_fused = tensors.is_some_and(|all| all.with_prefix(&down).next().is_some());
        ExpertsSpec {
            count,
            mlp,
            fused: is_fused.then(Fused::default),
        }
    }

    /// With a softmax router and no shared expert. Absent if the config counts no experts.
    pub fn moe(&self, renormalise: bool) -> Result<Option<Box<MoeSpec>>, Finding> {
        self.moe_of("mlp.", &["moe_intermediate_size"], renormalise)
    }

    /// The same in another module, and with the intermediate size under another key.
    pub fn moe_of(
        &self,
        module: &str,
        intermediate: &'static [&'static str; 1],
        renormalise: bool,
    ) -> Result<Option<Box<MoeSpec>>, Finding> {
        let config = self.config;
        let sizes = config.sizes;
        let Some(key) = EXPERT_KEYS.iter().find(|key| sizes.index(key) > Some(0)) else {
            return Ok(None);
        };
        let count = axis(sizes.required_count(key)?, &EXPERT_KEYS[..2]);
        self.limit_experts(key, count.size)?;
        let active = sizes.index("num_experts_per_tok").unwrap_or(0);
        if !(1..=count.size).contains(&active) {
            config.cannot_run("no usable `num_experts_per_tok`");
        }
        let intermediate = axis(sizes.required_count(intermediate[0])?, intermediate);
        let mlp = self.swiglu(&format!("{module}experts."), intermediate);
        let router = LinearSpec::new(self.name(&format!("{module}gate")), count, config.hidden);
        let routing = Routing {
            scoring: Scoring::Softmax,
            active,
            renormalise,
            scale: 1.0,
        };
        let experts = self.routed_experts(count, mlp);
        Ok(Some(Box::new(MoeSpec::new(router, routing, experts))))
    }

    /// The same, for a layer that has no dense form.
    pub fn required_moe(
        &self,
        module: &str,
        intermediate: &'static [&'static str; 1],
        renormalise: bool,
    ) -> Result<Box<MoeSpec>, Finding> {
        let sizes = self.config.sizes;
        let stated = EXPERT_KEYS.iter().find(|key| sizes.raw(key).is_some());
        let key = stated.unwrap_or(&EXPERT_KEYS[0]);
        self.moe_of(module, intermediate, renormalise)?
            .ok_or_else(|| sizes.bad_value(key, "counts no experts", "the number in the weights"))
    }

    /// DeepSeek V3's router: sigmoid scores, groups of experts, a correction bias and a scale.
    pub fn route_by_sigmoid(&self, moe: &mut MoeSpec, needs_the_correction: bool) {
        let config = self.config;
        let count = moe.experts.count;
        let bias = format!("{}.e_score_correction_bias", moe.router.module);
        let bias = Expected::new(bias, &[count]).allowing_zeros();
        moe.correction_bias = Some(bias.required_if(needs_the_correction));

        let groups = config.whole_number("n_group").max(1);
        let chosen_groups = config.whole_number("topk_group").max(1);
        let is_usable = count.size.is_multiple_of(groups)
            && chosen_groups <= groups
            && moe.routing.active <= count.size / groups * chosen_groups;
        if !is_usable {
            config.cannot_run("an `n_group` and `topk_group` that do not fit its experts");
        }
        moe.routing.scoring = Scoring::Sigmoid {
            groups,
            chosen_groups,
        };
        moe.routing.scale = config.number("routed_scaling_factor").unwrap_or(1.0) as f32;
    }
}
