//! vLLM's rules, a file for each part of a launch.

mod assistant;
mod block;
mod block_defects;
mod budget;
mod cache_defects;
mod class;
mod conflicts;
mod eagle3;
mod feature_defects;
mod file_defects;
mod launch;
mod launch_defects;
mod loading;
mod method;
mod packaging;
mod parallel;
mod pipeline;
mod quantisation;
mod revisions;
mod taps;
mod values;
mod weakening;
mod xpress;

use super::method::{maps_token_ids, settled};
use super::{effective, flags, releases};
use crate::checkpoint::block::{BlockWiring, Dflash};
use crate::checkpoint::{Model, MtpStyle, MtpWiring};
use crate::engine::forms::Forms;
use crate::engine::{Case, Defect, Effective, FlagCase, Flags, Models, Release, Rules, Tables};
use crate::finding::Finding;
use crate::pair::{Method, TreeShape};

pub struct VllmRules;

impl Rules for VllmRules {
    fn tables(&self) -> &'static Tables {
        &releases::TABLES
    }

    fn effective(&self, release: &Release, models: Models) -> Effective {
        effective::effective(release, models)
    }

    fn defects(&self) -> &'static [&'static [Defect]] {
        &[
            file_defects::DEFECTS,
            launch_defects::DEFECTS,
            feature_defects::DEFECTS,
            cache_defects::DEFECTS,
            assistant::DEFECTS,
            xpress::DEFECTS,
            block_defects::DEFECTS,
        ]
    }

    fn forms(&self) -> &'static Forms {
        &quantisation::FORMS
    }

    fn refuses_the_method(&self, case: &mut Case) -> bool {
        method::is_refused(case)
    }

    fn check(&self, case: &mut Case) {
        method::check(case);
        launch::check(case);
        values::check(&mut case.of_flags());
        conflicts::check(case);
        pipeline::check(case);
        budget::check(case);
        revisions::check(case);
        packaging::check(case);
        parallel::check(case);
        loading::check(case);
        quantisation::check(case);
        weakening::check(case);
    }

    fn check_flags(&self, case: &mut FlagCase) {
        launch::check_flags(case);
        values::check(case);
    }

    fn method_setting(&self, method: Method) -> String {
        format!("\"method\": \"{}\"", flags::spelling(method))
    }

    fn block_wiring(&self, release: &Release, models: Models, draft: &Dflash) -> BlockWiring {
        block::wiring(release, models, draft)
    }

    fn method_flag(&self) -> String {
        format!("{}.method", flags::CONFIG)
    }

    fn missing_draft(&self, method: Method) -> Finding {
        method::missing_draft(method)
    }

    fn corrects_the_method(&self, release: &Release, models: Models) -> bool {
        models.draft.assistant().is_some() && settled(release, models).0 == "mtp"
    }

    fn speculators_arguments(&self, flags: &Flags, speculator: &Model) -> Vec<String> {
        parallel::of_a_speculator(flags, speculator)
    }

    fn serves_speculators(&self) -> bool {
        true
    }

    fn chooses_a_tree(&self) -> bool {
        false
    }

    fn maps_token_ids(&self, release: &Release) -> bool {
        maps_token_ids(release)
    }

    fn unties_lm_head(&self, release: &Release) -> bool {
        release.has(releases::UNTIES_A_SHIPPED_HEAD)
    }

    fn mtp_wiring(&self, release: &Release, style: MtpStyle, family: &str) -> MtpWiring {
        match style {
            // Its class for the target leaves the final norm to the output head.
            MtpStyle::Mimo => MtpWiring {
                reads_normed_state: false,
                ..style.wiring()
            },
            MtpStyle::DeepSeek => MtpWiring {
                passes_on_normed_state: release.has(match family {
                    "glm4_moe" | "glm4_moe_lite" => releases::GLM_PASSES_ON_A_NORMED_STATE,
                    _ => releases::DEEPSEEK_PASSES_ON_A_NORMED_STATE,
                }),
                masks_first_embedding: true,
                ..style.wiring()
            },
            MtpStyle::DeepSeekV4 => MtpWiring {
                masks_first_embedding: true,
                ..style.wiring()
            },
            _ => style.wiring(),
        }
    }

    fn shares_mtp_index(&self, release: &Release, _: TreeShape) -> bool {
        release.has(releases::SHARES_MTP_INDEX)
    }

    fn drops_fc_bias(&self) -> bool {
        true
    }
}
