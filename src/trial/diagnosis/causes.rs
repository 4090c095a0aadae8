//! The usual causes of a weak draft, each as another way to read it and the edit that would make it so.

use serde_json::{Map, Value, json};

use crate::checkpoint::{Norm, TapHead, TapList};
use crate::runtime::{Runnable, TokenReading, Variation};
use crate::support::text::join;
use crate::trial::chat::Style;
use crate::trial::prompts::Content;
use crate::trial::setup::Setup;

const USUAL_ROPE_BASES: [f64; 3] = [1e4, 5e5, 1e6];

pub struct Cause<T> {
    /// What follows "with".
    pub change: String,
    pub trial: T,
    /// The depth at which it first shows.
    pub depth: usize,
    /// The keys of the draft's config that make the change, with their values.
    pub settings: Map<String, Value>,
    pub help: String,
}

/// How the draft is read: the taps that it is given, and what is varied in it.
pub type DraftSide = (Vec<usize>, Option<Variation>);

fn cause<T>(change: impl Into<String>, trial: T, help: impl Into<String>) -> Cause<T> {
    Cause {
        change: change.into(),
        trial,
        depth: 1,
        settings: Map::new(),
        help: help.into(),
    }
}

fn set_in_config<T>(change: String, trial: T, settings: &[(&str, Value)]) -> Cause<T> {
    let edit = |(key, value): &(&str, Value)| {
        format!("`{key}` to {}", value.to_string().replace(',', ", "))
    };
    let edits: Vec<String> = settings.iter().map(edit).collect();
    Cause {
        settings: (settings
            .iter()
            .map(|(key, value)| ((*key).to_owned(), value.clone())))
        .collect(),
        ..cause(
            change,
            trial,
            format!("set {} in the draft's config.json", edits.join(" and ")),
        )
    }
}

/// The likeliest first.
pub fn in_the_draft(target: &Runnable, draft: &Runnable) -> Vec<Cause<DraftSide>> {
    let varied = |variation| (target.taps.clone(), Some(variation));
    let mut causes = Vec::new();
    if let Some(head) = draft.model.eagle3() {
        causes.extend(other_taps(target, draft, head));
        causes.extend(other_orders(&target.taps));
        for norm in [
            Norm::BeforeResidual,
            Norm::BeforeFc,
            Norm::PerTap,
            Norm::Output,
        ] {
            causes.push(toggled(
                head,
                norm,
                varied(Variation::Toggled(norm, target.taps.len())),
            ));
        }
        for (reading, change, mend) in [
            (
                TokenReading::Ascending,
                "the tokens of `d2t` in ascending order",
                "build it again from `t2d`",
            ),
            (
                TokenReading::EntryAlone,
                "`d2t` read as target ids",
                "subtract each entry's index from it",
            ),
            (
                TokenReading::NumberAlone,
                "`d2t` ignored",
                "the head's rows are the first target ids, so make every entry 0",
            ),
        ] {
            causes.push(cause(
                change,
                varied(Variation::Tokens(reading)),
                format!("engines read `d2t` as offsets; {mend}"),
            ));
        }
    }
    causes.push(cause(
        "the target's embedding",
        varied(Variation::TargetsEmbedding),
        format!(
            "remove `{}` from the draft's weights, so that it borrows the target's",
            draft.model.names.embedding()
        ),
    ));

    let mut bases = vec![target.block.rope_theta];
    bases.extend(
        USUAL_ROPE_BASES
            .iter()
            .filter(|base| **base != target.block.rope_theta),
    );
    let sizes = &draft.model.sizes;
    let nested = sizes
        .section("rope_parameters")
        .filter(|rope| rope.get("rope_theta").is_some());
    let key = nested.as_ref().unwrap_or(sizes).path_to("rope_theta");
    for base in bases {
        causes.push(set_in_config(
            format!("a RoPE base of {base}"),
            varied(Variation::RopeBase(base)),
            &[(&key, json!(base))],
        ));
    }
    causes
}

/// The usual taps, the neighbours of those and of the present ones, and an even spread.
fn other_taps(target: &Runnable, draft: &Runnable, head: &TapHead) -> Vec<Cause<DraftSide>> {
    let layers = target.model.layers;
    let (present, usual) = (head.taps(layers), head.default_taps.on(layers));
    let shifted = |taps: &[i64], by: i64| taps.iter().map(|tap| tap + by).collect::<Vec<_>>();
    let spread = (1..=present.len()).map(|part| (part * layers / (present.len() + 1)) as i64);
    let mut candidates = Vec::from([0, -1, 1].map(|by| shifted(&usual, by)));
    candidates.extend([-1, 1, -2, 2].map(|by| shifted(&present, by)));
    candidates.push(spread.collect());

    // Engines read different keys, so all that the config has must change, or else each gets its own.
    let mut keys: Vec<_> = head
        .tap_lists
        .iter()
        .map(|list| (list.key, list.names_outputs))
        .collect();
    if keys.is_empty() {
        let is_speculators = !draft.model.sizes.is_root();
        keys.push((TapList::TOP, false));
        keys.extend((!is_speculators).then_some((TapList::NESTED, true)));
    }
    let mut causes = Vec::new();
    for (index, taps) in candidates.iter().enumerate() {
        let is_possible = taps.len() == present.len()
            && taps.is_sorted_by(|a, b| a < b)
            && taps.iter().all(|tap| (0..layers as i64).contains(tap));
        if is_possible && *taps != present && !candidates[..index].contains(taps) {
            let trial = (taps.iter().map(|tap| *tap as usize).collect(), None);
            let written = |(key, names_outputs): &(&'static str, bool)| {
                (*key, json!(shifted(taps, -i64::from(*names_outputs))))
            };
            let settings: Vec<_> = keys.iter().map(written).collect();
            let mut cause = set_in_config(format!("taps {}", join(taps)), trial, &settings);
            if let Some((key, _)) = keys.iter().find(|(_, names_outputs)| *names_outputs) {
                cause.help +=
                    &format!("; `{key}` names layers' outputs, each one less than its tap");
            }
            causes.push(cause);
        }
    }
    causes
}

/// Every rotation, forwards and backwards, which for three taps is every order.
fn other_orders(taps: &[usize]) -> Vec<Cause<DraftSide>> {
    let mut orders = vec![taps.to_vec()];
    for mut order in [taps.iter().rev().copied().collect(), taps.to_vec()] {
        for _ in taps {
            if !orders.contains(&order) {
                orders.push(order.clone());
            }
            order.rotate_left(1);
        }
    }
    let reordered = |order: Vec<usize>| {
        let help = format!(
            "engines give taps in ascending order; the blocks of columns of `fc.weight` are for \
             taps {}, so put them in ascending order",
            join(&order)
        );
        cause(
            format!("the taps in the order {}", join(&order)),
            (order, None),
            help,
        )
    };
    orders.into_iter().skip(1).map(reordered).collect()
}

fn toggled(head: &TapHead, norm: Norm, trial: DraftSide) -> Cause<DraftSide> {
    let present = head.switch(norm);
    let name = present.map_or(norm.usual_key(), |switch| switch.key);
    let key = match present {
        Some(switch) if !switch.at_top => format!("eagle_config.{name}"),
        _ => name.to_owned(),
    };
    let change = format!("`{name}` {}", if present.is_some() { "off" } else { "on" });
    let mut cause = set_in_config(change, trial, &[(&key, json!(present.is_none()))]);
    match (norm, present) {
        (Norm::Output, _) => cause.depth = 2,
        (Norm::BeforeResidual, _) => {}
        (_, Some(_)) => cause.help += ", and remove that norm's weights",
        (_, None) => cause.help += ", and export that norm's weights, which are missing",
    }
    cause
}

/// `sample` is any prompt of messages.
pub fn in_the_template<'a>(
    setup: &Setup<'a>,
    draft: &Runnable<'a>,
    sample: &Content,
) -> Vec<Cause<Style<'a>>> {
    let (encoder, mut causes) = (&setup.encoder, Vec::new());
    let with_template = |template| Style {
        template,
        thinking: None,
    };
    if let Some(template) = &draft.checkpoint.chat.template {
        let help = format!(
            "serve with the template in the draft's {}, or train the draft on the target's",
            template.file
        );
        causes.push(cause(
            "the draft's chat template",
            with_template(Some(template)),
            help,
        ));
    }
    for (word, is_on) in [("off", false), ("on", true)] {
        let help = format!(
            "serve with `enable_thinking` {is_on}, or use a draft that was trained for both"
        );
        causes.push(cause(
            format!("thinking {word}"),
            encoder.style(Some(is_on)),
            help,
        ));
    }
    let help = "the target's chat template may be damaged, or the draft was trained on bare text";
    causes.push(cause("no chat template", with_template(None), help));

    let mut seen = vec![encoder.encode(sample, encoder.style(None))];
    causes.retain(|cause| {
        let ids = encoder.encode(sample, cause.trial);
        let is_new = ids.is_ok() && !seen.contains(&ids);
        seen.push(ids);
        is_new
    });
    causes
}
