//! The pair as the named engine loads it, where that is not what the files alone would give.

use crate::audit::Audit;
use crate::checkpoint::{Kind, MASK_EMBEDDING, MtpWiring};
use crate::engine::{Models, Release, stated_dtype};
use crate::finding::Side;
use crate::runtime::{BlockLaunch, Runnable};

pub fn configure(audit: &Audit, target: &mut Runnable, draft: &mut Runnable) {
    configure_on(Release::named_by(&audit.pair), audit, target, draft);
}

pub fn configure_on(
    release: Option<Release>,
    audit: &Audit,
    target: &mut Runnable,
    draft: &mut Runnable,
) {
    let release = release.filter(|own| own.loads(target.checkpoint));
    let mut taps = audit.taps();
    if let Some(effective) = release.as_ref().and_then(|release| audit.on(release)) {
        draft.borrows_embedding = effective.embedding == Side::Target;
        draft.borrows_head = effective.head == Side::Target;
        // With another number of them the engine does not start, which the audit has said.
        if effective.taps.len() == taps.len() {
            taps = effective.taps;
        }
    }
    configure_block(release.as_ref(), audit, target, draft);
    target.taps = taps.into_iter().map(|tap| tap as usize).collect();
    draft.unties_lm_head = unties_lm_head(release.as_ref());
    target.unties_lm_head = draft.unties_lm_head;
    if let Some(release) = release {
        draft.drops_fc_bias = release.rules().drops_fc_bias();
        draft.shares_mtp_index = release
            .rules()
            .shares_mtp_index(&release, audit.effective_tree());
        if let Kind::Mtp(mtp) = &draft.model.kind {
            wire(
                target,
                draft,
                release
                    .rules()
                    .mtp_wiring(&release, mtp.style, &draft.model.family),
            );
        }
    }
}

/// A block draft whose mask token is not known gets no launch.
fn configure_block(
    release: Option<&Release>,
    audit: &Audit,
    target: &Runnable,
    draft: &mut Runnable,
) {
    let Some(dflash) = draft.model.dflash() else {
        return;
    };
    let models = Models::new(&audit.pair, target.checkpoint, draft.checkpoint);
    let wiring = match release.zip(models) {
        Some((release, models)) => release.rules().block_wiring(release, models, dflash),
        None => dflash.wiring(),
    };
    draft.borrows_embedding &= !wiring.keeps_embedding;
    draft.borrows_head &= !wiring.keeps_head;
    let scale = |model: &Runnable, counts| {
        if counts {
            model.spec.embedding_scale()
        } else {
            1.0
        }
    };
    let embedding_scale =
        scale(target, wiring.scales_embedding) * scale(draft, !wiring.ignores_embedding_scale);
    let stated = dflash.mask_token_id.as_ref().map(|(id, _)| *id as u32);
    let vocabulary = target.checkpoint.vocabulary.iter();
    let mut tokens = vocabulary.flat_map(|own| &own.tokens);
    let named = || tokens.find_map(|(id, token)| (*token == dflash.mask_token).then_some(*id));
    draft.block = stated.or_else(named).map(|mask_token| BlockLaunch {
        wiring,
        drafted: audit.effective_tree().depth(),
        mask_token,
        embedding_scale,
    });
}

/// What keeps a draft that has been configured from being run.
pub fn obstacle(target: &Runnable, draft: &Runnable) -> Option<String> {
    let [given, read] = [target, draft].map(|side| side.spec.streams());
    if draft.model.is_head() && target.taps.is_empty() && given != read {
        return Some(format!(
            "the number of residual streams is {given} in the target and {read} in the draft"
        ));
    }
    draft.model.dflash()?;
    let files = draft.checkpoint;
    let most = BlockLaunch::MOST_DRAFTED;
    match &draft.block {
        None => Some("the draft's config has no `mask_token_id`".to_owned()),
        Some(launch) if !(1..=most).contains(&launch.drafted) => Some(format!(
            "the draft's block does not give from 1 to {most} tokens"
        )),
        Some(_) if files.has_mask_embedding && files.mask_embedding.is_none() => Some(format!(
            "the draft's {MASK_EMBEDDING} is not one embedding as `torch.save` writes it"
        )),
        Some(_) => None,
    }
}

/// With no engine named it is as in transformers.
pub fn unties_lm_head(release: Option<&Release>) -> bool {
    release.is_none_or(|release| release.rules().unties_lm_head(release))
}

pub fn wire(target: &mut Runnable, draft: &mut Runnable, wiring: MtpWiring) {
    draft.mtp_wiring = Some(wiring);
    // The tap after the last layer is that layer's output, before the final norm.
    let unnormed = (!wiring.reads_normed_state).then_some(target.model.layers);
    target.taps = Vec::from_iter(unnormed);
}

/// Whether a side will run in float16, whose largest value is 65,504.
#[derive(Clone, Copy, PartialEq)]
pub enum Float16 {
    No,
    OnTheEngine,
    /// No engine is named, and one that is given no `--dtype` follows the target's config.
    ByDefault,
}

impl Float16 {
    pub fn of(audit: &Audit, side: Side) -> Self {
        let (dtype, because) = match audit.on_the_engine() {
            Some(effective) if side == Side::Draft => (effective.dtype.draft, Self::OnTheEngine),
            Some(effective) => (effective.dtype.target, Self::OnTheEngine),
            None => (
                stated_dtype(&audit.target.checkpoint).unwrap_or_default(),
                Self::ByDefault,
            ),
        };
        if dtype.ends_with("float16") && !dtype.ends_with("bfloat16") {
            because
        } else {
            Self::No
        }
    }
}
