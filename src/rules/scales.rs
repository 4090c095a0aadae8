//! Every packed weight has the scales and zero points that its format calls for. An engine refuses a scale of
//! another shape, and may start with a missing one unset.

use crate::checkpoint::Checkpoint;
use crate::finding::Finding;

/// The first fault. It needs no layout, so it also serves a model that is audited in outline.
pub fn check(checkpoint: &Checkpoint) -> Option<Finding> {
    let quantisation = checkpoint.quantisation.as_ref()?;
    let formats = checkpoint.formats()?;
    let mut faults = formats.tensors.coded_weights().filter_map(|name| {
        let obstacle = formats.storage(&name).err()?;
        Some((obstacle.fault?, obstacle.cause))
    });
    let ((code, tensor), cause) = faults.next()?;
    let mut message = format!("the {} has {cause}", checkpoint.side);
    let others = faults.count();
    if others > 0 {
        message += &format!("; {others} more are also wrong");
    }
    let help =
        "quantise the model again, or restore the `quantization_config` that it was saved with";
    let finding =
        Finding::new(code, message, help).at(formats.tensors.label(&tensor, "for the codes"));
    Some(finding.at(quantisation.label(None)))
}
