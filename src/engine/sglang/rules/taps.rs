//! SGLang captures the layers that the head was trained on.

use crate::checkpoint::{TapHead, TapList};
use crate::engine::case::{Case, use_a_release_after, use_a_release_in};
use crate::engine::sglang::{effective, releases};
use crate::finding::{Code, Fix};
use crate::pair::Method;
use crate::support::text::join;

pub fn check(case: &mut Case) {
    let models = case.models;
    let layers = case.models.target.layers;
    // A config that it cannot read at all has been reported already.
    let is_translated =
        models.draft.method() == Method::Dspark && case.has(releases::DSPARK_SPECULATORS);
    let is_read = is_translated || !models.is_speculators();
    let Some(head) = models.draft.tap_head().filter(|_| is_read) else {
        return;
    };
    if head.tap_count() == 0 {
        if case.has(releases::HEAD_WITHOUT_TAPS) {
            case.check_tapless(head);
        }
        return;
    }
    let asked = effective::asked_taps(case.release, models, head);
    let list = effective::tap_list(models, head);
    let fits = case.effective.taps.len() == head.tap_count();
    if let Some(list) =
        list.filter(|list| fits && effective::is_deepseek(models) && list.written[0] != 1)
        && models.draft.eagle3().is_some()
    {
        return changes_with_the_release(case, list);
    }

    let trained = head.taps(layers);
    let key = if models.draft.dflash().is_some() {
        "dflash_config.target_layer_ids"
    } else {
        TapList::NESTED
    };
    let ids = Vec::from_iter(trained.iter().map(|tap| tap - 1));
    let needs_the_last_output = trained.last() == Some(&(layers as i64));
    let help = if needs_the_last_output {
        format!(
            "the last layer's output can be captured only on some families, and on gpt-oss from \
             {}; or use vLLM",
            releases::GPT_OSS_IDS_AS_WRITTEN.from
        )
    } else {
        format!(
            "it reads only `{key}` and adds 1 to each id; set that to [{}]",
            join(&ids)
        )
    };
    // On DeepSeek only a list from 1 means the same to every release.
    let is_certain = !needs_the_last_output && (!effective::is_deepseek(models) || ids[0] == 1);
    case.compare_taps(head, &asked, help, is_certain.then_some((key, ids)));
    if models.draft.eagle3().is_some() && fits {
        count(case, head);
        graphs(case, head);
    }
}

fn changes_with_the_release(case: &mut Case, list: &TapList) {
    let what = format!(
        "takes `{}` for taps {}; before {} the same ids are taps {}, and from then on {}",
        list.key,
        join(&case.effective.taps),
        releases::DEEPSEEK_IDS_AS_WRITTEN.from,
        join(list.shifted(1)),
        join(&list.written)
    );
    let help = "check which the head was trained on; an upgrade across that release moves every \
                tap by one";
    case.report(Code::EngineAmbiguous, what, help)
        .at(list.label.clone());
}

fn count(case: &mut Case, head: &TapHead) {
    let stated = case.draft_config().index("num_aux_hidden_states");
    let is_general = case.has(releases::GENERAL_EAGLE3);
    let built = if is_general {
        stated.unwrap_or(head.tap_count())
    } else {
        3
    };
    if built != head.tap_count() {
        let what = format!(
            "builds `fc` for {built} states, and the head takes {}",
            head.tap_count()
        );
        let (help, fix) = if is_general {
            let fix = case
                .draft_config()
                .set("num_aux_hidden_states", head.tap_count());
            ("correct `num_aux_hidden_states`".to_owned(), Some(fix))
        } else {
            let span = releases::GENERAL_EAGLE3;
            (use_a_release_in(span), case.upgrade_to(span))
        };
        case.report(Code::EngineTaps, what, help).fixed_by(fix);
    }
}

fn graphs(case: &mut Case, head: &TapHead) {
    let default = head.default_taps.on(case.models.target.layers);
    let span = releases::GRAPHS_USE_DEFAULT_TAPS;
    if case.effective.taps != default && case.has(span) && !case.flags.has("--disable-cuda-graph") {
        let what = format!(
            "captures its CUDA graphs with taps {} before it reads the head's own",
            join(&default)
        );
        case.report(
            Code::EngineOverrides,
            what,
            format!(
                "pass `--disable-cuda-graph`, or {}",
                use_a_release_after(span)
            ),
        )
        .fixed_by([Fix::switch_on("--disable-cuda-graph")]);
    }
}
