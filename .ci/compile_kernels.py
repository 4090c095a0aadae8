"""Compiles the CUDA kernels to PTX, and assembles that for each architecture. It needs no GPU.

It fails on a warning, on a register spill, and if the PTX is not the committed one. NVRTC and ptxas
come from the wheels in cuda-requirements.txt.
"""

import argparse
import ctypes
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

KERNELS = Path(__file__).resolve().parent.parent / "src/runtime/backend/cuda/kernels"
PTX = KERNELS / "all.ptx"
OPTIONS = [b"--gpu-architecture=compute_80", b"--std=c++17", b"--fmad=false"]
ARCHITECTURES = ("sm_80", "sm_90", "sm_100", "sm_120")
USAGE = re.compile(
    r"entry function '(\w+)'.*?(\d+) bytes stack frame, (\d+) bytes spill stores"
    r".*?Used (\d+) registers",
    re.DOTALL,
)


def installed(package: str, name: str) -> str:
    files = metadata.files(package) or []
    return next(str(file.locate()) for file in files if file.name == name)


def compile_ptx() -> bytes:
    # NVRTC opens its built-ins by bare name, and the wheel is not on the loader's path.
    ctypes.CDLL(installed("nvidia-cuda-nvrtc-cu12", "libnvrtc-builtins.so.12.0"))
    nvrtc = ctypes.CDLL(installed("nvidia-cuda-nvrtc-cu12", "libnvrtc.so.12"))
    program = ctypes.c_void_p()

    def output(kind: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{kind}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{kind}")(program, text)
        return text.value

    source = (KERNELS / "all.cu").read_bytes()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"all.cu", 0, None, None)
    options = [*OPTIONS, b"--include-path=" + bytes(KERNELS)]
    array = (ctypes.c_char_p * len(options))(*options)
    status = nvrtc.nvrtcCompileProgram(program, len(options), array)
    log = output("ProgramLog").decode(errors="replace").strip()
    if status or log:
        sys.exit(f"{log}\nthe kernels do not compile cleanly (status {status})")
    return output("PTX")


def assemble(architecture: str) -> str:
    ptxas = installed("nvidia-cuda-nvcc-cu12", "ptxas")
    with tempfile.TemporaryDirectory() as folder:
        flags = [f"--gpu-name={architecture}", "--warning-as-error", "--verbose"]
        command = [ptxas, *flags, f"--output-file={folder}/all.cubin", str(PTX)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    usage = USAGE.findall(done.stderr)
    if done.returncode or len(usage) != PTX.read_text().count(".entry "):
        sys.exit(f"{done.stderr}\nptxas does not assemble the PTX for {architecture}")
    # An array that is indexed at run time leaves the registers too, and shows as a stack frame.
    spilling = [name for name, stack, spills, _ in usage if int(stack) or int(spills)]
    if spilling:
        sys.exit(f"registers spill on {architecture} in {', '.join(spilling)}")
    most = max(int(registers) for *_, registers in usage)
    return f"{architecture}: {len(usage)} kernels, at most {most} registers, no spills"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="replace all.ptx")
    writes = parser.parse_args().write
    ptx = compile_ptx()
    if writes:
        PTX.write_bytes(ptx)
    elif ptx != PTX.read_bytes():
        sys.exit(f"{PTX} is out of date: run this again with --write")
    with ThreadPoolExecutor() as pool:
        print("\n".join(pool.map(assemble, ARCHITECTURES)))


if __name__ == "__main__":
    main()
