//! Every finding code, root causes first. The reference in `docs/rules.md` is written from here.

use super::Severity;

/// Whether `[[allow]]` can accept a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waiver {
    Yes,
    /// Only in a run that measured the pair.
    OnceMeasured,
    /// The pair cannot run, or nothing was learned.
    No,
}

macro_rules! codes {
    ($($name:ident $id:literal $severity:ident $waiver:ident $summary:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Code { $($name,)* }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$name,)*];

            pub fn id(self) -> &'static str {
                match self { $(Code::$name => $id,)* }
            }

            pub fn severity(self) -> Severity {
                match self { $(Code::$name => Severity::$severity,)* }
            }

            pub fn waiver(self) -> Waiver {
                match self { $(Code::$name => Waiver::$waiver,)* }
            }

            #[cfg(test)]
            pub fn summary(self) -> &'static str {
                match self { $(Code::$name => $summary,)* }
            }
        }
    };
}

codes! {
    MissingFile "checkpoint::missing-file" Error No
        "The config, the weights or a shard that the index names is absent.",
    Damaged "checkpoint::damaged" Error No
        "A file is cut short, is not in its format, or contradicts the shard index.",
    BadConfig "checkpoint::bad-config" Error No
        "A config value is absent, of the wrong type or impossible.",
    UnreadFormat "checkpoint::unread-format" Unproven No
        "The weights are not in safetensors files.",
    UnknownArchitecture "checkpoint::unknown-architecture" Unproven No
        "draftlock does not know this layout, so its tensors cannot all be accounted for.",

    PlainModel "method::plain-model" Error No
        "An ordinary language model stands where the method needs a head.",
    MethodMismatch "method::mismatch" Error No
        "The tensors belong to another method than the declared one.",
    TargetIsHead "method::target-is-head" Error No
        "The target is itself a draft head; the two sides may be swapped.",

    HiddenWidth "interface::hidden-width" Error No
        "The head reads states of another width than the target gives.",
    TapCount "interface::tap-count" Error No
        "`fc` takes another number of states than there are taps.",
    BadTaps "interface::taps" Error No
        "A tap is outside the target, repeated or out of order.",
    CannotBorrow "interface::cannot-borrow" Error No
        "The head ships no embedding or output head, and the target's has another width.",
    TapsConflict "interface::taps-conflict" Warning Yes
        "The config names different taps under two keys, so engines will disagree.",
    TapsOffByOne "interface::taps-off-by-one" Warning Yes
        "The taps are the default ones moved by one, as when two numberings are mixed up.",
    DefaultTaps "interface::default-taps" Note Yes
        "The config names no taps, so the default ones are used.",

    MissingTensor "tensors::missing" Error No
        "A tensor that the config calls for is absent.",
    TensorShape "tensors::shape" Error No
        "A tensor's shape contradicts the config.",
    TensorDtype "tensors::dtype" Error No
        "A weight is not floating point, or the token map is not integer.",
    UnexplainedTensor "tensors::unexplained" Error Yes
        "A tensor of the draft, or in the target's layers, has no place in the config's layout.",
    UnusedTensor "tensors::unused" Warning Yes
        "The target has tensors outside its decoder, which nothing here reads.",
    LayerCount "tensors::layer-count" Warning Yes
        "A one-layer EAGLE3 head has a config that counts more layers.",

    VocabSize "vocab::size" Error No
        "The draft, or a tokenizer, was built for a vocabulary of another size.",
    TiedHead "vocab::tied-head" Error Yes
        "The config ties a reduced output head to the full embedding.",
    MapMissing "vocab::d2t-missing" Error No
        "The draft vocabulary is reduced, and there is no `d2t`.",
    MapAbsolute "vocab::d2t-absolute" Error No
        "`d2t` holds target ids where it must hold offsets.",
    MapPlaceholder "vocab::d2t-placeholder" Error Yes
        "`d2t` is all zero although the draft vocabulary is reduced.",
    MapRange "vocab::d2t-range" Error No
        "`d2t` leads outside the target's vocabulary.",
    MapDuplicate "vocab::d2t-duplicate" Error No
        "`d2t` leads two draft tokens to one target token.",
    MapDisagrees "vocab::t2d-disagrees" Error Yes
        "`t2d` marks other tokens than `d2t` leads to.",
    VocabPadding "vocab::padding" Warning Yes
        "A STANDALONE draft has the target's tokens in an embedding of another size.",

    IdsDiffer "tokenizer::ids-differ" Error No
        "The two tokenizers give an id to different tokens.",
    NoTokenizer "tokenizer::missing" Unproven No
        "The target, or a STANDALONE draft, has no `tokenizer.json`.",
    AddedTokensDiffer "tokenizer::added-tokens-differ" Warning Yes
        "The two tokenizers differ only in added tokens that one of them lacks.",
    BeyondEmbedding "tokenizer::beyond-embedding" Warning Yes
        "The tokenizer has added tokens for which the model has no embedding.",
    NoTemplate "tokenizer::no-template" Warning Yes
        "The target has no chat template, so prompts are sent as plain text.",
    TemplateDiffers "tokenizer::template-differs" Note Yes
        "The draft ships another chat template; the target's is the one in use.",

    TreeBounds "tree::bounds" Error No
        "No tree can be built with these steps, topk and draft tokens.",
    ChainLength "tree::chain-length" Warning Yes
        "With topk 1 the draft tokens are always steps + 1, whatever is declared.",
    UnusedSteps "tree::unused-steps" Warning Yes
        "The tree has too few draft tokens to reach its last step.",

    OtherTarget "provenance::other-target" Error OnceMeasured
        "The draft's card names another model as its target.",
    FineTune "provenance::fine-tune" Unproven OnceMeasured
        "The card names an ancestor of this target.",
    TargetMoved "provenance::target-moved" Unproven OnceMeasured
        "The target's weights are not those of the commit that the card names.",
    UnidentifiedTarget "provenance::unidentified-target" Unproven Yes
        "The target could not be shown to be the model that the card names.",
    NoProvenance "provenance::missing" Unproven Yes
        "Nothing names the draft's target.",
    Quantised "provenance::quantised" Warning Yes
        "The target is a quantisation of the model that the card names.",
    OperatorStatement "provenance::operator-statement" Note Yes
        "Only the pair file's `[evidence]` ties the draft to this target.",

    Unpinned "revision::unpinned" Warning Yes
        "The pair file names a branch or tag, which can move.",
    EngineNotAudited "engine::not-audited" Unproven Yes
        "An engine is named, and draftlock has no rules for what it does with the pair.",

    NotFinite "behaviour::not-finite" Error No
        "The target's logits hold NaN or infinity.",
    OutputDiffers "behaviour::output-differs" Error No
        "Speculative output differs from plain greedy output.",
    LikeControl "behaviour::like-control" Error No
        "The pair does not accept clearly more than a control that is known to be wrong.",
    BelowFloor "behaviour::below-floor" Error Yes
        "The acceptance length is under the floor.",
    ControlNotRejected "behaviour::control-not-rejected" Error No
        "An unsuitable artifact made from this pair got past the rule that should stop it.",
    CannotRun "behaviour::cannot-run" Unproven No
        "The embedded runtime cannot run this model, tokenizer or template.",
    TooLittleOutput "behaviour::too-little-output" Unproven No
        "Too few prompts gave enough output, loops left out, to judge the pair.",
    Looping "behaviour::looping" Note Yes
        "Some output repeats itself, and that part is not counted.",

    StaleAllow "policy::stale-allow" Warning No
        "An `[[allow]]` entry matches no finding.",
}

impl Code {
    pub fn parse(id: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|code| code.id() == id)
    }

    /// Whether only a run of the pair can raise it.
    pub fn needs_trial(self) -> bool {
        self.id().starts_with("behaviour::")
    }
}
