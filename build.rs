//! With the `cuda` feature, compiles the tree kernels to PTX, which the program embeds.

use std::env::var_os;
use std::path::PathBuf;
use std::process::Command;

const SOURCE: &str = "src/runtime/backend/cuda/kernels.cu";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if var_os("CARGO_FEATURE_CUDA").is_none() {
        return;
    }
    println!("cargo::rerun-if-changed={SOURCE}");
    println!("cargo::rerun-if-env-changed=NVCC");
    println!("cargo::rerun-if-env-changed=CUDA_HOME");

    let in_toolkit = var_os("CUDA_HOME").map(|home| PathBuf::from(home).join("bin/nvcc"));
    let nvcc = (var_os("NVCC").map(PathBuf::from).or(in_toolkit)).unwrap_or("nvcc".into());
    let ptx = PathBuf::from(var_os("OUT_DIR").expect("cargo sets it")).join("kernels.ptx");
    let mut compile = Command::new(&nvcc);
    compile
        .args(["--ptx", "-arch=compute_80", "-o"])
        .arg(ptx)
        .arg(SOURCE);
    match compile.status() {
        Ok(status) if status.success() => {}
        Ok(status) => println!("cargo::error=nvcc could not compile {SOURCE}: {status}"),
        Err(cause) => println!(
            "cargo::error=cannot run {}: {cause}; set CUDA_HOME",
            nvcc.display()
        ),
    }
}
