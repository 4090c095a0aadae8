"""Compares draftlock's verdict with llama.cpp's own, for each pairing of its vocabulary files.

It compiles a few lines against a checkout of llama.cpp and a build of it with shared libraries.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import runs

# The test is a static function, so its file is included.
CALLER = """
#include "speculative.cpp"
int main(int count, char ** files) {
    auto settings = llama_model_default_params();
    settings.vocab_only = true;
    std::vector<llama_model *> models;
    for (int i = 1; i < count; i++) {
        models.push_back(llama_model_load_from_file(files[i], settings));
    }
    for (auto target : models) for (auto draft : models) {
        printf("%d", common_speculative_are_compatible(target, draft));
    }
}
"""


def own_verdicts(checkout: Path, build: Path, files: list[Path]) -> list[bool]:
    with tempfile.TemporaryDirectory() as folder:
        caller = Path(folder) / "caller"
        command = ["c++", "-std=c++17", "-xc++", "-", f"-o{caller}"]
        headers = ["common", "include", "ggml/include", "vendor", "src"]
        command += [f"-I{checkout / name}" for name in headers]
        command += [f"-L{build}/bin", f"-Wl,-rpath,{build}/bin"]
        command += ["-lllama-common", "-lllama", "-lggml", "-lggml-base"]
        subprocess.run(command, input=CALLER, text=True, check=True)
        run = subprocess.run([caller, *files], capture_output=True, check=True)
    return [digit == ord("1") for digit in run.stdout]


def is_taken(program: Path, target: Path, draft: Path) -> bool:
    command = [str(program), "check", f"--target={target}", f"--draft={draft}"]
    command += ["--method=STANDALONE", "--format=json", "--offline"]
    report = json.loads(
        subprocess.run(command, capture_output=True, check=False).stdout
    )
    if report["errors"]:
        sys.exit(f"{command}: {report['errors']}")
    return all(own["code"] != "engine::vocab-size" for own in report["findings"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("build", type=Path)
    parser.add_argument("--program", type=Path, default=runs.PROGRAM)
    chosen = parser.parse_args()
    files = sorted(chosen.checkout.glob("models/ggml-vocab-*.gguf"))
    theirs = own_verdicts(chosen.checkout, chosen.build.resolve(), files)
    pairings = zip(itertools.product(files, repeat=2), theirs, strict=True)
    differing = [
        f"{target.name} with {draft.name}: llama.cpp {'takes' if takes else 'drops'} it"
        for (target, draft), takes in pairings
        if is_taken(chosen.program, target, draft) != takes
    ]
    print(f"{len(theirs)} pairings of {len(files)} files; it takes {sum(theirs)}")
    print(f"{len(differing)} verdicts differ", *differing, sep="\n")
    sys.exit(bool(differing))


if __name__ == "__main__":
    main()
