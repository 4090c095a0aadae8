//! For a weak draft that nothing else helps: whether it was trained on prompts of another form.

use super::change::Change;
use super::texts::{self, Read};
use crate::error::Result;
use crate::runtime::Text;
use crate::trial::chat::Style;
use crate::trial::probe::Guesser;
use crate::trial::prompts::PromptSet;
use crate::trial::results::ConfirmedFix;
use crate::trial::setup::Setup;
use crate::trial::statistics::{Tally, share};

/// The target reads the built-in transcripts in each form, since their answers favour none. Half
/// of them choose, and the others confirm.
pub fn search(
    setup: &Setup,
    guesser: Guesser,
    read: Read,
    tried: &mut Vec<String>,
) -> Result<Option<ConfirmedFix>> {
    let (by_style, changes) = forms(setup);
    if changes.is_empty() {
        return Ok(None);
    }
    tried.extend(changes.iter().map(|change| change.name.clone()));
    let count = by_style[0].len();
    let readings = read(&by_style.concat(), guesser.taps)?;
    let tallies = guesser.tallies(&readings, 1, None)?.remove(0);
    let half = |style: usize, first: usize| -> Vec<Tally> {
        let own = &tallies[style * count..][..count];
        own.iter().skip(first).step_by(2).copied().collect()
    };
    let agreement = |style: &usize| share(&half(*style, 0));
    let best = (1..by_style.len()).max_by(|a, b| agreement(a).total_cmp(&agreement(b)));
    Ok(best.and_then(|best| {
        ConfirmedFix::confirmed(&changes[best - 1..best], 1, &half(0, 1), &half(best, 1))
    }))
}

/// All the texts that the search would read.
pub fn templated(setup: &Setup) -> Vec<Text> {
    forms(setup).0.concat()
}

/// The transcripts in the present form and then in each other one, and the changes that give those.
/// There are none unless there is another form.
fn forms(setup: &Setup) -> (Vec<Vec<Text>>, Vec<Change>) {
    let set = PromptSet::built_in_transcripts();
    let whole = |style| texts::of_set(setup, &set, style).filter(|t| t.len() == set.prompts.len());
    let Some(present) = whole(setup.encoder.style(None)) else {
        return Default::default();
    };
    let mut by_style = vec![present];
    let mut changes = Vec::new();
    for (style, change) in other_styles(setup) {
        if let Some(texts) = whole(style).filter(|texts| !by_style.contains(texts)) {
            by_style.push(texts);
            changes.push(change);
        }
    }
    by_style.retain(|_| !changes.is_empty());
    (by_style, changes)
}

fn other_styles<'a>(setup: &Setup<'a>) -> Vec<(Style<'a>, Change)> {
    let encoder = &setup.encoder;
    let draft = &setup.speculation().0;
    let with_template = |template| Style {
        template,
        ..encoder.style(None)
    };
    let mut styles = Vec::new();
    if let Some(template) = &draft.checkpoint.chat.template {
        let help = format!(
            "serve with the template in the draft's {}, or train the draft on the target's",
            template.file
        );
        let change = Change::new("the draft's chat template", help);
        styles.push((with_template(Some(template)), change));
    }
    for (word, is_on) in [("off", false), ("on", true)] {
        let help = format!(
            "serve with `enable_thinking` {is_on}, or use a draft that was trained for both"
        );
        styles.push((
            encoder.style(Some(is_on)),
            Change::new(format!("thinking {word}"), help),
        ));
    }
    let help = "the target's chat template may be damaged, or the draft was trained on bare text";
    styles.push((with_template(None), Change::new("no chat template", help)));
    styles
}
