//! What a probe says before it reads any weights.

use indicatif::HumanBytes;

use crate::error::Result;
use crate::runtime::{Capture, ProbedDraft, Runnable};
use crate::support::progress::log;

pub fn announce(
    capture: &Capture,
    target: &Runnable,
    draft: &ProbedDraft,
    is_streamed: bool,
) -> Result<()> {
    let mut bytes = capture.bytes()? + draft.streamed_bytes();
    match capture.first_layer() {
        Some(0) => {}
        Some(done) => log(&format!(
            "resuming a probe that was interrupted after layer {done} of {}",
            target.model.layers
        )),
        None => {
            log("the target's states for these transcripts are cached, so no layer is read again");
            bytes += u64::from(draft.borrows_head()) * target.head_bytes();
        }
    }
    let size = format!("{} ({bytes} bytes)", HumanBytes(bytes));
    if bytes == 0 {
        return Ok(());
    }
    if is_streamed {
        log(&format!(
            "the probe will stream up to {size} from the hub, and the rows of the embedding that the \
             draft looks up; it keeps no weights"
        ));
    } else {
        log(&format!("the probe will read up to {size} of the target"));
    }
    if let bytes @ 1.. = draft.temporary_bytes() {
        log(&format!(
            "the draft's experts will take {} in a temporary file in the hub cache, until it ends",
            HumanBytes(bytes)
        ));
    }
    Ok(())
}
