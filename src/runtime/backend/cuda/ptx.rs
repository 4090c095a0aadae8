//! The compiled kernels, which the driver assembles for its card.

pub const PTX: &str = include_str!("kernels/all.ptx");

/// Each kernel's name, and the size of each of its parameters.
pub fn kernels() -> impl Iterator<Item = (&'static str, Vec<usize>)> {
    PTX.split(".entry ").skip(1).filter_map(|entry| {
        let (name, parameters) = entry.split_once(')')?.0.split_once('(')?;
        let sizes = parameters.split(',').map(size_of_parameter);
        Some((name, sizes.collect::<Option<_>>()?))
    })
}

/// Of `.param .u32 name`, or of a struct, `.param .align 8 .b8 name[16]`.
fn size_of_parameter(declaration: &str) -> Option<usize> {
    if let Some((_, bytes)) = declaration.split_once('[') {
        return bytes.trim_end().strip_suffix(']')?.parse().ok();
    }
    let bits = declaration.split_whitespace().nth(1)?.get(2..)?;
    Some(bits.parse::<usize>().ok()? / 8)
}
