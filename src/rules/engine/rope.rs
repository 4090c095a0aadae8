//! The engine has the config's type of RoPE, finds the keys that it needs, and keeps its base.

use serde_json::Value;

use super::side_config::Config;
use crate::checkpoint::{ConfigClass, Section};
use crate::finding::Code;

/// The types that every engine has, each with the keys that it cannot do without.
const TYPES: [(&str, &[&str]); 9] = [
    ("default", &[]),
    ("linear", &["factor"]),
    ("dynamic", &["factor"]),
    ("yarn", &["factor"]),
    ("deepseek_yarn", &["factor"]),
    ("llama3", &["factor", "low_freq_factor", "high_freq_factor"]),
    ("longrope", &["short_factor", "long_factor"]),
    ("mrope", &["mrope_section"]),
    ("proportional", &[]),
];

pub(super) fn check(config: &mut Config) {
    let sizes = &config.model.sizes;
    if config.class.is_none() && config.model.audited_spec().is_none() {
        return;
    }
    // The older key takes the place of the newer one, whole.
    let is_set = |key: &&str| {
        sizes
            .get(key)
            .is_some_and(|v| v.as_object().is_none_or(|o| !o.is_empty()))
    };
    let Some(key) = ["rope_scaling", "rope_parameters"].into_iter().find(is_set) else {
        return;
    };
    match sizes.section(key) {
        Some(rope) => {
            kind(config, key, &rope);
            base(config, key, &rope);
        }
        None => {
            config.refuses(
                (sizes, key),
                format!("`{key}` is no object"),
                "set it to null, or to an object with a `rope_type`",
            );
        }
    }
}

fn kind(config: &mut Config, key: &str, rope: &Section) {
    let model = config.model;
    let place = (&config.model.sizes, key);
    let reading = &config.case.release.tables.configs;
    let new = rope.text("rope_type");
    let old = rope.text("type");
    let Some(kind) = new.or(old) else { return };
    if let Some(old) =
        old.filter(|old| reading.compares_rope_types && ![kind, "su", "mrope"].contains(old))
    {
        let why = format!("`{key}` has the `rope_type` `{kind:.40}` and the `type` `{old:.40}`");
        config
            .refuses(place, why, "remove `type`")
            .fixed_by([rope.unset("type")]);
        return;
    }
    let Some((_, required)) = TYPES.iter().find(|(name, _)| *name == kind) else {
        // Other families have types of their own, and latent attention puts its own for any.
        let is_plain = model.attention().next().is_some();
        if is_plain && !reading.rope_types.contains(&kind) {
            let why = format!("it has no RoPE type `{kind:.40}`");
            config.refuses(
                place,
                why,
                "name the type that the model was trained with, such as `llama3` or `yarn`",
            );
        }
        return;
    };
    let is_usable = |value: &Value| value.is_number() || value.is_array();
    let lacks = |name: &&&str| !rope.get(name).is_some_and(is_usable);
    let lacking: Vec<&str> = required.iter().filter(lacks).copied().collect();
    if !lacking.is_empty() {
        let why = format!(
            "RoPE of type `{kind}` needs a number for `{}`",
            lacking.join("` and `")
        );
        config.refuses(
            place,
            why,
            format!("copy the whole of `{key}` from the config that the model was trained with"),
        );
    }
}

fn base(config: &mut Config, key: &str, rope: &Section) {
    let model = config.model;
    let sizes = &config.model.sizes;
    let theta = |section: &Section| section.get("rope_theta")?.as_f64();
    let declared = sizes
        .section("rope_parameters")
        .and_then(|rope| theta(&rope));
    let default = config
        .class
        .and(ConfigClass::default(&model.family, "rope_theta"));
    if let Some((declared, used)) = declared.zip(theta(rope).or(theta(sizes)).or(default))
        && config.class.is_some()
        && used != declared
    {
        let what = format!(
            "lets `rope_scaling` replace `rope_parameters`, so the {} runs with a `rope_theta` of \
             {used} where it declares {declared}",
            config.files.side
        );
        let help = "move its keys into `rope_parameters`, and remove it";
        let fix = (key == "rope_scaling").then(|| rope.set("rope_theta", declared));
        config
            .fault(Code::EngineRope, (sizes, key), what, help)
            .fixed_by(fix);
    }
}
