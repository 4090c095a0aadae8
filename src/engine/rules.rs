//! The part of an engine that the audit asks.

use super::case::{Case, FlagCase};
use super::defect::Defect;
use super::effective::Effective;
use super::flags::Flags;
use super::forms::Forms;
use super::ggufs::GgufRules;
use super::models::Models;
use super::release::{Release, Tables};
use super::version::Version;
use crate::checkpoint::block::{BlockWiring, Dflash};
use crate::checkpoint::{Checkpoint, Model, MtpStyle, MtpWiring};
use crate::finding::Finding;
use crate::pair::{Method, TreeShape};

pub trait Rules: Sync {
    fn tables(&self) -> &'static Tables;

    /// If not, its rules are a guess for any release that its tables do not list.
    fn knows_every_release(&self) -> bool {
        true
    }

    /// The release that a pair file's `version` means.
    fn version_of(&self, text: &str) -> Option<Version> {
        Version::parse(text)
    }

    /// For an engine that loads only GGUF files, the rules that take the place of `check`.
    fn of_ggufs(&self) -> Option<&'static dyn GgufRules> {
        None
    }

    fn loads_only_gguf(&self) -> bool {
        self.of_ggufs().is_some()
    }

    /// The settings that a release works out from the flags and the files.
    fn effective(&self, release: &Release, models: Models) -> Effective;

    /// Its tables of known defects.
    fn defects(&self) -> &'static [&'static [Defect]];

    /// How its classes build the modules of a quantised model.
    fn forms(&self) -> &'static Forms;

    /// Reports a method that only other releases have, so that a loader's rules have nothing to add.
    fn refuses_the_method(&self, _case: &mut Case) -> bool {
        false
    }

    /// Its other rules. Those that every engine has are run before.
    fn check(&self, case: &mut Case);

    /// Its rules for a server whose models are not read, such as one that drafts by n-grams.
    fn check_flags(&self, case: &mut FlagCase);

    /// Those of its rules that warn a pair which names no engine.
    fn check_files(&self, _case: &mut Case) {}

    /// What selects `method` in a launch line.
    fn method_setting(&self, method: Method) -> String;

    /// The flag that names the method, with a dot before a key of its JSON.
    fn method_flag(&self) -> String;

    /// The flag for a key of a pair file's `[tree]`, if it has one.
    fn tree_flag(&self, _key: &str) -> Option<&'static str> {
        None
    }

    /// What comes of a launch line that names a method with a draft of its own, and no draft.
    fn missing_draft(&self, method: Method) -> Finding;

    /// Whether the two are names for one method.
    fn is_alias(&self, _one: Method, _other: Method) -> bool {
        false
    }

    /// Whether it runs the draft's own method in place of the other one that is declared.
    fn corrects_the_method(&self, _release: &Release, _models: Models) -> bool {
        false
    }

    /// The arguments that it takes from the config of a speculator that a launch line serves.
    fn speculators_arguments(&self, _flags: &Flags, _speculator: &Model) -> Vec<String> {
        Vec::new()
    }

    /// Whether a launch line may serve a speculator, whose config gives the target and the method.
    fn serves_speculators(&self) -> bool {
        false
    }

    /// Whether a launch line may leave the tree to the engine.
    fn chooses_a_tree(&self) -> bool {
        true
    }

    /// Whether it translates a STANDALONE draft's token ids into the target's.
    fn maps_token_ids(&self, _release: &Release) -> bool {
        false
    }

    /// Whether it loads the MTP tensors of `draft` from `files`, which the index does not list.
    fn loads_unindexed(&self, _release: &Release, _draft: &Checkpoint, _files: &[String]) -> bool {
        false
    }

    fn mtp_wiring(&self, _release: &Release, style: MtpStyle, _family: &str) -> MtpWiring {
        style.wiring()
    }

    fn block_wiring(&self, _release: &Release, _models: Models, draft: &Dflash) -> BlockWiring {
        draft.wiring()
    }

    /// Whether it obeys a config's `index_share_for_mtp_iteration`, with this tree.
    fn shares_mtp_index(&self, _release: &Release, _tree: TreeShape) -> bool {
        false
    }

    /// Whether it uses the output head that a checkpoint ships, though the config ties it.
    fn unties_lm_head(&self, _release: &Release) -> bool {
        false
    }

    /// Whether a plain DFlash draft gets the target's vocabulary, whatever its config says.
    fn lends_dflash_a_vocabulary(&self) -> bool {
        false
    }

    /// Whether it builds a head's `fc` with no bias, whatever the head ships.
    fn drops_fc_bias(&self) -> bool {
        false
    }
}
