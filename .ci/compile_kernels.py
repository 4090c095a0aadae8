"""Compiles CUDA source to machine code with NVRTC, which needs no GPU, driver or toolkit.

A warning is a failure. NVRTC comes from the wheel in cuda-requirements.txt.

Usage: compile_kernels.py SOURCE
"""

import ctypes
import os
import sys
from importlib import metadata
from pathlib import Path

ARCHITECTURES = ("sm_80", "sm_90")


def load_nvrtc() -> ctypes.CDLL:
    files = {file.name: file for file in metadata.files("nvidia-cuda-nvrtc") or []}
    # NVRTC opens its built-ins by bare name, and the wheel is not on the loader's path.
    ctypes.CDLL(str(files["libnvrtc-builtins.so.13.0"].locate()))
    nvrtc = ctypes.CDLL(str(files["libnvrtc.so.13"].locate()))
    nvrtc.nvrtcGetErrorString.restype = ctypes.c_char_p
    return nvrtc


def compile_cubin(nvrtc: ctypes.CDLL, source: Path, architecture: str) -> int:
    """Returns the size of the cubin, or exits with what the compiler said."""

    def check(status: int) -> None:
        if status != 0:
            reason = nvrtc.nvrtcGetErrorString(status).decode()
            sys.exit(f"{source}: {architecture}: {reason}")

    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    text, name = source.read_bytes(), os.fsencode(source)
    check(nvrtc.nvrtcCreateProgram(ctypes.byref(program), text, name, 0, None, None))
    options = [
        f"--gpu-architecture={architecture}".encode(),
        b"--include-path=" + os.fsencode(source.parent),
    ]
    status = nvrtc.nvrtcCompileProgram(
        program, len(options), (ctypes.c_char_p * len(options))(*options)
    )

    check(nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size)))
    log = ctypes.create_string_buffer(size.value)
    check(nvrtc.nvrtcGetProgramLog(program, log))
    # A clean compilation leaves the log empty.
    if said := log.value.decode(errors="replace").strip():
        sys.exit(f"{said}\n{source}: does not compile cleanly for {architecture}")
    check(status)

    check(nvrtc.nvrtcGetCUBINSize(program, ctypes.byref(size)))
    check(nvrtc.nvrtcDestroyProgram(ctypes.byref(program)))
    return size.value


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    source = Path(sys.argv[1])
    nvrtc = load_nvrtc()
    for architecture in ARCHITECTURES:
        size = compile_cubin(nvrtc, source, architecture)
        print(f"{source}: {architecture}: a cubin of {size} bytes")


if __name__ == "__main__":
    main()
