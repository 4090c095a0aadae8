//! Unsuitable artifacts, made in memory from the user's own pair. Each goes through the dialect
//! reader and the rules as the real files did, to show that those can fail for this pair.

use std::sync::Arc;

use super::results::ArtifactControl;
use crate::checkpoint::{Assistant, Checkpoint, Kind, Model, Vocabulary};
use crate::finding::{Code, Side};
use crate::pair::{Method, Overrides, Pair};
use crate::rules::{self, Subject};

/// What takes the place of the real pair file and draft, and the code that must come of it.
struct Artifact {
    pair: Pair,
    draft: Checkpoint,
    expected: Code,
}

type Maker = fn(&Subject, &Model) -> Option<Artifact>;

const MAKERS: [(&str, Maker); 4] = [
    ("wrong-method", wrong_method),
    ("wrong-width", wrong_hidden_size),
    ("plain-model-as-head", plain_model),
    ("broken-token-map", broken_token_map),
];

pub fn run(subject: &Subject, draft: &Model) -> Vec<ArtifactControl> {
    let control = |(name, make): &(&str, Maker)| {
        let artifact = make(subject, draft)?;
        let assessment = rules::run(&Subject {
            pair: &artifact.pair,
            draft: &artifact.draft,
            ..*subject
        });
        Some(ArtifactControl {
            name: (*name).to_owned(),
            expected: artifact.expected.id().to_owned(),
            rejected: assessment
                .findings
                .iter()
                .any(|f| f.code == artifact.expected),
        })
    };
    MAKERS.iter().filter_map(control).collect()
}

fn declaring(pair: &Pair, method: Method) -> Pair {
    pair.clone().with(&Overrides {
        method: Some(method),
        ..Overrides::default()
    })
}

fn wrong_method(subject: &Subject, draft: &Model) -> Option<Artifact> {
    let (method, expected) = match draft.method() {
        // An engine may take EAGLE for another name of MTP.
        Method::Eagle | Method::Nextn => (Method::Eagle3, Code::MethodMismatch),
        Method::Eagle3 | Method::Dflash | Method::Dspark => (Method::Eagle, Code::MethodMismatch),
        Method::Standalone => (Method::Eagle3, Code::PlainModel),
    };
    Some(Artifact {
        pair: declaring(subject.pair, method),
        draft: subject.draft.clone(),
        expected,
    })
}

/// A head that is sound in itself, for a target of twice the hidden size. A STANDALONE draft may
/// have any, so there only its config changes, and contradicts its tensors.
fn wrong_hidden_size(subject: &Subject, model: &Model) -> Option<Artifact> {
    let mut draft = subject.draft.clone();
    let root = model.sizes.root();
    let (section, key, hidden_size) = match &model.kind {
        Kind::Eagle3(head) => (&root, "target_hidden_size", head.target_hidden_size),
        Kind::Assistant(own) => (&root, Assistant::BACKBONE, own.backbone),
        _ => (&model.sizes, "hidden_size", model.hidden),
    };
    draft.config = Some(section.with(key, (2 * hidden_size).into()));
    let mut draft = draft.described();
    if model.is_head() {
        let wide = draft.model.as_ref()?;
        let tensors = draft.tensors.as_mut()?;
        for tensor in wide.spec.as_ref()?.tensors() {
            tensors
                .by_name
                .entry(tensor.name.clone())
                .and_modify(|t| t.shape = tensor.shape());
        }
    }
    Some(Artifact {
        pair: subject.pair.clone(),
        draft: draft.described(),
        expected: if model.is_head() {
            Code::HiddenWidth
        } else {
            Code::TensorShape
        },
    })
}

/// The target cut down to one layer: the right hidden size, vocabulary and depth for a head.
fn plain_model(subject: &Subject, head: &Model) -> Option<Artifact> {
    let target = subject.target.model.as_ref().filter(|_| head.is_head())?;
    let mut draft = Checkpoint {
        side: Side::Draft,
        config: Some(target.sizes.with("num_hidden_layers", 1.into())),
        ..subject.target.clone()
    };
    let layers = target.names.top("layers.");
    let first = target.names.in_layer(0, "");
    let tensors = &mut draft.tensors.as_mut()?.by_name;
    tensors.retain(|name, _| !name.starts_with(&layers) || name.starts_with(&first));
    // An MTP pair names no draft, and a launch line that has none is told of that instead.
    let mut pair = declaring(subject.pair, head.method());
    pair.draft
        .get_or_insert_with(|| subject.pair.target.clone());
    Some(Artifact {
        pair,
        draft: draft.described(),
        expected: Code::PlainModel,
    })
}

/// `d2t` with its last entry out of range. Without one, a tokenizer with two ids exchanged.
fn broken_token_map(subject: &Subject, model: &Model) -> Option<Artifact> {
    let mut draft = subject.draft.clone();
    let expected = if let Some(last) = draft.token_map.d2t.as_mut().and_then(|d2t| d2t.last_mut()) {
        *last += model.vocab as i64;
        Code::MapRange
    } else {
        let mut vocabulary = Vocabulary::clone(subject.target.vocabulary.as_ref()?);
        let mut tokens = vocabulary.tokens.values_mut();
        std::mem::swap(tokens.next()?, tokens.next_back()?);
        draft.vocabulary = Some(Arc::new(vocabulary));
        Code::IdsDiffer
    };
    Some(Artifact {
        pair: subject.pair.clone(),
        draft,
        expected,
    })
}
