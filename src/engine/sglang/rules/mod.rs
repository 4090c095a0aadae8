//! SGLang's rules, a file for each part of a launch.

mod algorithm;
mod assistant;
mod backend;
mod block;
mod block_defects;
mod block_size;
mod class;
mod conflict;
mod conflicts;
mod eagle3;
mod features;
mod file_defects;
mod ignored;
mod launch;
mod launch_defects;
mod loading;
mod packaging;
mod quantisation;
mod state_cache;
mod tables;
mod taps;
mod tree;
mod values;
mod window;

use super::flags::{ALGORITHM, DRAFT_TOKENS, STEPS, TOPK};
use super::{effective, releases};
use crate::checkpoint::Checkpoint;
use crate::checkpoint::block::{BlockWiring, Dflash};
use crate::engine::forms::Forms;
use crate::engine::{Case, Defect, Effective, FlagCase, Models, Release, Rules, Tables};
use crate::finding::{Code, Finding};
use crate::pair::{Method, TreeShape};

pub struct SglangRules;

impl Rules for SglangRules {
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
            assistant::DEFECTS,
            block_defects::DEFECTS,
            quantisation::DEFECTS,
        ]
    }

    fn forms(&self) -> &'static Forms {
        &quantisation::FORMS
    }

    fn refuses_the_method(&self, case: &mut Case) -> bool {
        let method = case.models.draft.method().to_string();
        if case.release.can("method", &method) {
            return false;
        }
        let earlier = case.findings.len();
        let defects = self.defects().iter().copied().flatten();
        for defect in defects.filter(|defect| defect.code == Code::EngineMethod) {
            defect.check(case);
        }
        case.findings.len() > earlier
    }

    fn check(&self, case: &mut Case) {
        algorithm::check(case);
        packaging::check(case);
        ignored::check(case);
        tables::check(case);
        taps::check(case);
        loading::check(case);
        tree::check(case);
        values::check(case);
        window::check(case);
        launch::check(case);
        features::check(case);
        conflicts::check(case);
        state_cache::check(case);
    }

    fn check_files(&self, case: &mut Case) {
        tables::tied_head(case);
    }

    fn check_flags(&self, case: &mut FlagCase) {
        launch::check_flags(case);
    }

    fn method_setting(&self, method: Method) -> String {
        format!("{ALGORITHM} {method}")
    }

    fn block_wiring(&self, release: &Release, models: Models, draft: &Dflash) -> BlockWiring {
        block::wiring(release, models, draft)
    }

    fn method_flag(&self) -> String {
        ALGORITHM.to_owned()
    }

    fn tree_flag(&self, key: &str) -> Option<&'static str> {
        match key {
            "steps" => Some(STEPS),
            "topk" => Some(TOPK),
            "draft_tokens" => Some(DRAFT_TOKENS),
            _ => None,
        }
    }

    fn missing_draft(&self, method: Method) -> Finding {
        algorithm::missing_draft(method)
    }

    fn is_alias(&self, one: Method, other: Method) -> bool {
        let is_eagle = |method| matches!(method, Method::Eagle | Method::Nextn);
        is_eagle(one) && is_eagle(other)
    }

    fn shares_mtp_index(&self, release: &Release, tree: TreeShape) -> bool {
        release.has(releases::SHARES_MTP_INDEX) && tree.topk == 1
    }

    fn lends_dflash_a_vocabulary(&self) -> bool {
        true
    }

    fn loads_unindexed(&self, release: &Release, draft: &Checkpoint, files: &[String]) -> bool {
        let is_spared =
            |(class, span): &(&str, _)| draft.architecture() == Some(class) && release.has(*span);
        files == ["mtp.safetensors"] && releases::UNINDEXED_MTP.iter().any(is_spared)
    }
}
