//! Every finding code, root causes first. `docs/codes.md` explains each.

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
    ($($name:ident $id:literal $severity:ident $waiver:ident,)*) => {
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
        }
    };
}

codes! {
    BrokenChain "record::broken-chain" Error No,
    Unfinished "record::unfinished" Error No,
    NotPinned "record::unpinned" Error No,
    PairFileDiffers "record::pair-file-differs" Error No,
    Gone "record::gone" Error No,
    FilesDiffer "record::files-differ" Error No,
    ArtifactDiffers "record::artifacts-differ" Error No,
    PromptsDiffer "record::prompts-differ" Error No,
    NoRecord "record::missing" Unproven No,
    StaticRecord "record::static" Unproven No,
    ModeNotRecorded "record::mode-not-run" Unproven Yes,
    SettingsDiffer "record::settings-differ" Warning Yes,
    NotConfirmed "record::not-confirmed" Warning No,
    LeftOut "record::left-out" Warning No,
    NotCovered "record::not-covered" Warning Yes,
    FromTheCache "record::offline" Note Yes,
    OlderFormat "record::older-format" Note No,
    HarmlessChange "record::harmless-change" Note No,

    NoServer "deployment::missing" Error No,
    DeploymentDiffers "deployment::differs" Error No,
    DeploymentUnpinned "deployment::unpinned" Error Yes,
    NoPair "deployment::no-pair" Error No,
    Unread "deployment::unread" Unproven No,
    NotCompared "deployment::not-compared" Unproven Yes,
    NoRelease "deployment::no-release" Note Yes,

    MissingFile "checkpoint::missing-file" Error No,
    Damaged "checkpoint::damaged" Error No,
    BadConfig "checkpoint::bad-config" Error No,
    UnreadFormat "checkpoint::unread-format" Unproven No,
    UnknownArchitecture "checkpoint::unknown-architecture" Unproven No,
    UnknownSwitch "checkpoint::unknown-switch" Unproven No,
    UnknownQuantisation "checkpoint::unknown-quantisation" Unproven Yes,
    CompiledBundle "checkpoint::compiled-bundle" Unproven No,

    PlainModel "method::plain-model" Error No,
    MethodMismatch "method::mismatch" Error No,
    TargetIsHead "method::target-is-head" Error No,
    NoMtp "method::no-mtp" Error No,

    HiddenWidth "interface::hidden-width" Error No,
    TapCount "interface::tap-count" Error No,
    BadTaps "interface::taps" Error No,
    CannotBorrow "interface::cannot-borrow" Error No,
    SharedCache "interface::shared-cache" Error No,
    MaskToken "interface::mask-token" Error No,
    BorrowedHead "interface::borrowed-head" Unproven Yes,
    TapOrder "interface::tap-order" Unproven Yes,
    LastTap "interface::last-tap" Unproven Yes,
    TapsConflict "interface::taps-conflict" Warning Yes,
    TapsOffByOne "interface::taps-off-by-one" Warning Yes,
    GuessedTaps "interface::guessed-taps" Warning Yes,
    DefaultTaps "interface::default-taps" Note Yes,

    MissingTensor "tensors::missing" Error No,
    TensorShape "tensors::shape" Error No,
    TensorDtype "tensors::dtype" Error No,
    UnexplainedTensor "tensors::unexplained" Error Yes,
    Incomplete "tensors::incomplete" Unproven Yes,
    UnlistedModules "tensors::unquantised" Unproven Yes,
    UnusedTensor "tensors::unused" Warning Yes,
    LayerCount "tensors::layer-count" Warning Yes,

    VocabSize "vocab::size" Error No,
    TiedHead "vocab::tied-head" Error Yes,
    MapMissing "vocab::d2t-missing" Error No,
    MapAbsolute "vocab::d2t-absolute" Error No,
    MapPlaceholder "vocab::d2t-placeholder" Error Yes,
    MapRange "vocab::d2t-range" Error No,
    MapDuplicate "vocab::d2t-duplicate" Error No,
    MapDisagrees "vocab::t2d-disagrees" Error Yes,
    VocabPadding "vocab::padding" Warning Yes,

    IdsDiffer "tokenizer::ids-differ" Error No,
    NoTokenizer "tokenizer::missing" Unproven No,
    AddedTokensDiffer "tokenizer::added-tokens-differ" Warning Yes,
    BeyondEmbedding "tokenizer::beyond-embedding" Warning Yes,
    NoTemplate "tokenizer::no-template" Warning Yes,
    TemplateDiffers "tokenizer::template-differs" Note Yes,

    TreeBounds "tree::bounds" Error No,
    ChainLength "tree::chain-length" Warning Yes,
    UnusedSteps "tree::unused-steps" Warning Yes,
    BlockSize "tree::block-size" Warning Yes,
    CappedTree "tree::capped" Warning Yes,

    OtherTarget "provenance::other-target" Error OnceMeasured,
    OtherFamily "provenance::other-family" Error OnceMeasured,
    FineTune "provenance::fine-tune" Unproven OnceMeasured,
    TargetMoved "provenance::target-moved" Unproven OnceMeasured,
    UnidentifiedTarget "provenance::unidentified-target" Unproven Yes,
    NoProvenance "provenance::missing" Unproven Yes,
    Quantised "provenance::quantised" Warning Yes,
    SourcesDisagree "provenance::sources-disagree" Warning Yes,
    UntriedWeights "provenance::untried-weights" Warning No,
    OldEvidence "provenance::old-evidence" Warning No,
    NewerCommit "provenance::newer-commit" Note Yes,
    OperatorStatement "provenance::operator-statement" Note Yes,

    NotANumber "values::not-finite" Error Yes,
    UnlikeEmbedding "values::unlike-embedding" Warning Yes,
    AllZero "values::all-zero" Warning Yes,
    NotSampled "values::not-sampled" Note Yes,

    Drift "revision::drift" Error Yes,
    Unpinned "revision::unpinned" Warning Yes,
    MovedOn "revision::moved-on" Note No,

    EngineMethod "engine::method" Error Yes,
    EngineConfig "engine::config" Error Yes,
    EngineTarget "engine::target" Error Yes,
    EnginePackaging "engine::packaging" Error Yes,
    EngineTaps "engine::taps" Error Yes,
    EngineIgnores "engine::ignored" Error Yes,
    EngineWeakens "engine::weakened" Error Yes,
    EngineWrongSide "engine::wrong-side" Error Yes,
    EngineVocab "engine::vocab-size" Error Yes,
    EngineQuantisation "engine::quantisation" Error Yes,
    EngineDtype "engine::dtype" Error Yes,
    EngineContext "engine::context" Error Yes,
    EngineRope "engine::rope" Error Yes,
    EngineTree "engine::tree" Error Yes,
    EngineFlags "engine::flags" Error Yes,
    EngineRevision "engine::revision" Error Yes,
    EngineLossy "engine::lossy" Error Yes,
    EngineSimulated "engine::simulated" Error Yes,
    NewerRelease "engine::newer-release" Unproven Yes,
    EngineNotAudited "engine::not-audited" Unproven Yes,
    Unresolved "engine::unresolved" Unproven No,
    AssumedRelease "engine::assumed-release" Warning Yes,
    NotPortable "engine::not-portable" Warning Yes,
    UnknownFlag "engine::unknown-flag" Warning Yes,
    LeftOutOfThePair "engine::left-out" Warning No,
    EngineShortContext "engine::short-context" Warning Yes,
    EngineAmbiguous "engine::ambiguous" Warning Yes,
    EngineOverrides "engine::not-honoured" Warning Yes,
    OnOlderReleases "engine::older-release" Note Yes,
    EngineWorker "engine::worker" Note Yes,
    DefaultValue "engine::default-value" Note Yes,

    OtherModel "server::other-model" Error No,
    OtherTokenizer "server::other-tokenizer" Error No,
    NotSpeculating "server::not-speculating" Error No,
    ServerSettings "server::other-settings" Error No,
    ServerLossy "server::lossy" Error Yes,
    Unidentified "server::unidentified" Unproven Yes,
    OtherDraft "server::other-draft" Unproven Yes,
    OtherRelease "server::other-release" Unproven Yes,
    OtherDefaults "server::other-defaults" Unproven Yes,
    NoCounters "server::no-counters" Unproven No,
    BadBaseline "server::bad-baseline" Unproven No,
    UnjudgedOutput "server::unjudged-output" Unproven Yes,
    Unconfirmed "server::unconfirmed" Warning Yes,
    Replay "server::replay" Note Yes,
    OtherTraffic "server::other-traffic" Note Yes,

    NotFinite "behaviour::not-finite" Error No,
    DamagedWeights "behaviour::damaged-weights" Error Yes,
    Overflow "behaviour::float16-overflow" Error Yes,
    OutputDiffers "behaviour::output-differs" Error No,
    Fix "behaviour::mend" Error Yes,
    LikeControl "behaviour::like-control" Error No,
    BelowFloor "behaviour::below-floor" Error Yes,
    WeakMode "behaviour::weak-mode" Error Yes,
    Drop "behaviour::drop" Error No,
    Slower "behaviour::slower" Error No,
    ControlNotRejected "behaviour::control-not-rejected" Error No,
    CannotRun "behaviour::cannot-run" Unproven No,
    OtherPrompt "behaviour::other-prompt" Unproven Yes,
    TooLittleOutput "behaviour::too-little-output" Unproven No,
    FloorNotMeasured "behaviour::floor-not-measured" Unproven Yes,
    OtherState "behaviour::other-hidden-state" Warning Yes,
    UnusedState "behaviour::unused-hidden-state" Warning Yes,
    NearFloor "behaviour::near-floor" Warning Yes,
    ZeroWeights "behaviour::zero-weights" Warning Yes,
    LowerBaseline "behaviour::lower-baseline" Warning No,
    NoFix "behaviour::no-mend" Note Yes,
    Probe "behaviour::probe" Note Yes,
    NearTie "behaviour::near-tie" Note Yes,
    GpuTiming "behaviour::gpu-timing" Note Yes,
    Looping "behaviour::looping" Note Yes,
    ModeNotRun "behaviour::mode-not-run" Note Yes,

    NotFixed "fix::not-made" Note No,

    StaleAllow "policy::stale-allow" Warning No,
    OldAllow "policy::old-allow" Unproven No,
    Disabled "policy::disabled" Note No,
}

impl Code {
    pub fn parse(id: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|code| code.id() == id)
    }

    pub fn nearest(typed: &str) -> Option<&'static str> {
        let ids = || Self::ALL.iter().map(|code| code.id());
        let by_its_end = ids().find(|id| id.ends_with(&format!("::{typed}")));
        by_its_end.or_else(|| crate::support::text::nearest(typed, ids()))
    }

    /// Whether only a run of the pair can raise it.
    pub fn needs_trial(self) -> bool {
        self.id().starts_with("behaviour::") || self.needs_server()
    }

    /// Whether only a live server can raise it.
    pub fn needs_server(self) -> bool {
        self.id().starts_with("server::")
    }

    /// Whether only a comparison with a record can raise it.
    pub fn needs_record(self) -> bool {
        self.id().starts_with("record::") || self.id().starts_with("deployment::")
    }
}
