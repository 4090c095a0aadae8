//! Lengthens a prompt by putting seeded notes before it. They are prose that does not repeat itself,
//! since a model that has read a loop goes on with it.

use fastrand::Rng;
use serde_json::Value;

use super::chat::{Encoder, Style};
use super::prompts::Content;

const HEADING: &str = "Here are some notes from the town's records. They need no answer.\n\n";
const PARTS: [&str; 4] = [
    "The baker|A surveyor|The ferry crew|Our librarian|The school|A beekeeper|The council|Two students|The night shift|A visiting engineer|The orchard's owner",
    "repaired|measured|painted|inspected|sold|photographed|borrowed|cleaned|replaced|moved|asked about|wrote a report on|insured",
    "the old bridge|a set of maps|the north gate|three wooden boats|the water pump|a brass telescope|the clock tower|some garden tools|the market stalls|a delivery van|the harbour lights|an upright piano",
    "before the storm|in early spring|after a long debate|at no cost|with help from neighbours|late in the evening|despite the cold|ahead of the festival|for the first time in years",
];

/// The prompt's ids, at least `least` of them.
pub fn lengthened(
    encoder: &Encoder,
    content: &Content,
    style: Style,
    least: usize,
    seed: u64,
) -> Result<Vec<u32>, String> {
    let ids = encoder.encode(content, style)?;
    if ids.len() >= least {
        return Ok(ids);
    }
    // Every word of the notes is at least one token, and a sentence has at least six.
    let notes = encoder.tokenize(&notes(least.div_ceil(6), seed), false)?;
    let mut ids = encoder.encode(&with_notes(encoder, content, &[]), style)?;
    let mut taken = 0;
    // Tokens can merge at the seam, and leave it a few short.
    while ids.len() < least {
        taken += least - ids.len();
        let notes = notes
            .get(..taken)
            .ok_or("the chat template does not let the prompts be lengthened")?;
        ids = encoder.encode(&with_notes(encoder, content, notes), style)?;
    }
    Ok(ids)
}

fn notes(sentences: usize, seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let mut text = HEADING.to_owned();
    let parts = PARTS.map(|part| part.split('|').collect::<Vec<_>>());
    for _ in 0..sentences {
        text += &parts
            .each_ref()
            .map(|part| part[rng.usize(..part.len())])
            .join(" ");
        text += if rng.u8(..5) == 0 { ".\n\n" } else { ". " };
    }
    text
}

fn with_notes(encoder: &Encoder, content: &Content, notes: &[u32]) -> Content {
    let before = |text: &str| format!("{}\n\n{text}", encoder.decode(notes));
    match content {
        // The first token may be BOS, which has to stay first.
        Content::Ids(ids) => Content::Ids([&ids[..1], notes, &ids[1..]].concat()),
        Content::Text(text, options) => Content::Text(before(text), options.clone()),
        Content::Chat(request) => {
            let mut request = request.clone();
            if let Some(first) = request.messages.iter_mut().find(|m| m.role == "user") {
                let text = match &mut first.content {
                    Value::Array(parts) => parts.iter_mut().find_map(|part| part.get_mut("text")),
                    text => Some(text),
                };
                if let Some(Value::String(text)) = text {
                    *text = before(text);
                }
            }
            Content::Chat(request)
        }
    }
}
