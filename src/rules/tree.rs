//! A tree can be built with the declared steps, topk and draft tokens.

use super::{Skip, Subject};
use crate::checkpoint::Model;
use crate::checkpoint::block::Dflash;
use crate::engine;
use crate::finding::{Code, Finding};
use crate::pair::{TreeShape, TreeTable};
use crate::support::limits::{MOST_DRAFT_TOKENS, MOST_STEPS, MOST_TOPK};

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let draft = subject.draft.model.as_ref();
    if let Some(dflash) = draft.and_then(Model::dflash) {
        findings.extend(block(subject, dflash));
        return Ok(());
    }
    let tree = subject.pair.intent.tree.shape();
    let TreeShape {
        steps,
        topk,
        draft_tokens,
    } = tree;
    let finding = |code, key: &str, fault: String, nearest: usize| {
        let launched = engine::rules_for(subject.pair).filter(|_| subject.pair.is_launch_line);
        let flag = launched.and_then(|rules| rules.tree_flag(key));
        let flag = flag.map_or_else(|| format!("--{}", key.replace('_', "-")), str::to_owned);
        let message = format!("in the tree {tree} (steps/topk/draft tokens), {fault}");
        let help = format!("set `{key} = {nearest}` or pass `{flag} {nearest}`");
        Finding::new(code, message, help).at(subject.pair.label(&["tree", key], "declared here"))
    };

    let vocabulary = draft.map_or(MOST_TOPK, |model| model.output_vocab());
    let limits = [
        ("steps", steps, 1, MOST_STEPS),
        ("topk", topk, 1, MOST_TOPK.min(vocabulary)),
        ("draft_tokens", draft_tokens, 2, MOST_DRAFT_TOKENS),
    ];
    let before = findings.len();
    for (key, value, least, most) in limits {
        if !(least..=most).contains(&value) {
            let fault = format!("`{key}` must be from {least} to {most}");
            findings.push(finding(
                Code::TreeBounds,
                key,
                fault,
                value.clamp(least, most),
            ));
        }
    }
    if findings.len() > before {
        return Ok(());
    }

    let effective = tree.effective();
    let candidates = tree.candidates();
    let (code, fault, nearest) = if effective != tree {
        let fault = format!("topk 1 makes a chain, which runs as {effective}");
        (Code::ChainLength, fault, effective.draft_tokens)
    } else if draft_tokens - 1 > candidates {
        let fault = format!(
            "{} tokens are drafted below the root, but topk + (steps - 1) x topk^2 gives only \
             {candidates} candidates",
            draft_tokens - 1
        );
        (Code::TreeBounds, fault, candidates + 1)
    } else if tree.depth() < steps {
        let fault = format!("no path can be longer than {}", tree.depth());
        (Code::UnusedSteps, fault, steps + 1)
    } else {
        return Ok(());
    };
    let fixed = TreeShape {
        draft_tokens: nearest,
        ..tree
    };
    findings.push(finding(code, "draft_tokens", fault, nearest).fixed_by([fixed.into()]));
    Ok(())
}

/// A block is drafted in one pass, so its tree is only the block's length.
fn block(subject: &Subject, dflash: &Dflash) -> Option<Finding> {
    let declared = subject.pair.intent.tree;
    let trained = dflash.longest();
    let tokens = dflash.tree(declared).draft_tokens;
    let (code, key, message) = if !(2..=MOST_DRAFT_TOKENS).contains(&tokens) {
        let message = format!("a block has from 2 to {MOST_DRAFT_TOKENS} tokens, not {tokens}");
        (Code::TreeBounds, "draft_tokens", message)
    } else if tokens > trained {
        let message =
            format!("the block has {tokens} tokens, but the draft was trained on {trained}");
        (Code::BlockSize, "draft_tokens", message)
    } else if let Some(topk) = declared.topk.filter(|topk| *topk != 1) {
        (
            Code::BlockSize,
            "topk",
            format!("a block is one chain, so topk {topk} has no effect"),
        )
    } else {
        return None;
    };
    let help = format!("give only `draft_tokens`, at most {trained}");
    let fix = (tokens >= 2).then(|| TreeTable::block(tokens.min(trained)).into());
    Some(
        Finding::new(code, message, help)
            .at(subject.pair.label(&["tree", key], "declared here"))
            .fixed_by(fix),
    )
}
