//! The only Python names that a pickle may use. Each stands for a meaning here; none is called.

use safetensors::Dtype;

use super::flaw::{Flaw, Parsed, quoted};

#[derive(Clone, Copy, Debug)]
pub enum Global {
    OrderedDict,
    /// Its type is its storage's.
    TensorV2,
    /// Its type is an argument, since newer types have no storage class.
    TensorV3,
    Parameter,
    Storage(Dtype),
    Dtype(Dtype),
}

impl Global {
    pub fn named(module: &str, name: &str) -> Parsed<Self> {
        let global = match (module, name) {
            ("collections", "OrderedDict") => Some(Self::OrderedDict),
            ("torch._utils", "_rebuild_tensor_v2") => Some(Self::TensorV2),
            ("torch._utils", "_rebuild_tensor_v3") => Some(Self::TensorV3),
            ("torch._utils", "_rebuild_parameter" | "_rebuild_parameter_with_state") => {
                Some(Self::Parameter)
            }
            ("torch.storage", "UntypedStorage") => Some(Self::Storage(Dtype::U8)),
            ("torch", _) => storage(name)
                .map(Self::Storage)
                .or(dtype(name).map(Self::Dtype)),
            _ => None,
        };
        global.ok_or_else(|| {
            let name = quoted(&format!("{module}.{name}"));
            Flaw::unread(format!(
                "its pickle names {name}, which plain tensors do not need and loading could run"
            ))
        })
    }
}

fn storage(name: &str) -> Option<Dtype> {
    Some(match name.strip_suffix("Storage")? {
        "Bool" => Dtype::BOOL,
        "Byte" => Dtype::U8,
        "Char" => Dtype::I8,
        "Short" => Dtype::I16,
        "Int" => Dtype::I32,
        "Long" => Dtype::I64,
        "Half" => Dtype::F16,
        "BFloat16" => Dtype::BF16,
        "Float" => Dtype::F32,
        "Double" => Dtype::F64,
        "ComplexFloat" => Dtype::C64,
        _ => return None,
    })
}

fn dtype(name: &str) -> Option<Dtype> {
    Some(match name {
        "uint16" => Dtype::U16,
        "uint32" => Dtype::U32,
        "uint64" => Dtype::U64,
        "float8_e4m3fn" => Dtype::F8_E4M3,
        "float8_e4m3fnuz" => Dtype::F8_E4M3FNUZ,
        "float8_e5m2" => Dtype::F8_E5M2,
        "float8_e5m2fnuz" => Dtype::F8_E5M2FNUZ,
        "float8_e8m0fnu" => Dtype::F8_E8M0,
        _ => return None,
    })
}
