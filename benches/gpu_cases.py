"""Every family, weight format and method among the fixtures, on a GPU against the CPU."""

import itertools
import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import runs
from runs import CHAIN, ROOT, TREE, Failed, Json

FAMILIES = ROOT / "fixtures/families"
TRAINED = FAMILIES / "trained"
# The last batch of 3 is not full, and some prompts are longer than every sliding window.
PROMPTS = runs.random_prompts([5, 33, 1, 70], 96)
MODES = {
    "plain": ["--no-draft"],
    "tree": TREE,
    "batch": [*CHAIN, "--batch-size=3"],
    "sampled": [*CHAIN, "--temperature=0.8", "--top-k=20", "--top-p=0.9", "--seed=1"],
}
LIMIT_SECONDS = 300


@dataclass
class Case:
    name: str
    arguments: list[str]

    def run(self, program: Path, device: str) -> Json:
        arguments = [*self.arguments, f"--device={device}"]
        exits = [0] if arguments[0] == "generate" else [0, 1, 3]
        return runs.draftlock(program, arguments, exits, LIMIT_SECONDS).report

    def outcomes(self, program: Path, device: str) -> list[object]:
        """Each prompt's tokens and accepted counts, or a trial's verdict and codes."""
        report = self.run(program, device)
        if self.arguments[0] == "generate":
            return [(own["output_ids"], own["accepted"]) for own in report["results"]]
        codes = sorted(finding["code"] for finding in report["findings"])
        trial = report["pairs"][0].get("trial") or {}
        if trial.get("device") != device or "behaviour::output-differs" in codes:
            raise Failed(f"on {device}: {runs.complaints(report)}")
        return [(report["verdict"], codes)]


def write_lines(path: Path, lines: list[Json]) -> str:
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return f"--prompts={path}"


def seeded(folder: Path) -> list[Case]:
    """Starting a GPU takes a second, so the models take turns at two of the modes."""
    files = sorted(FAMILIES.glob("cases/*.json"))
    groups = [json.loads(file.read_bytes()) for file in files]
    lines: list[Json] = [{"input_ids": ids} for ids in PROMPTS]
    common = [write_lines(folder / "seeded.jsonl", lines), "--max-new-tokens=12"]
    turns = itertools.cycle(["batch", "sampled"])
    cases = []

    def add(name: str, models: list[str], *modes: str) -> None:
        for mode in (*modes, next(turns)):
            arguments = ["generate", *models, *common, *MODES[mode]]
            cases.append(Case(f"{name}, {mode}", arguments))

    for name in (name for group in groups for name in group["targets"]):
        target = shutil.copytree(FAMILIES / "targets" / name, folder / name)
        shutil.copy(FAMILIES / "tokenizer.json", target)
        # As its own draft, a target accepts deep paths, whose cache rows then have to move.
        models = [f"--target={target}", f"--draft={target}", "--method=STANDALONE"]
        add(name, models, "plain", "tree")
    for draft in (draft for group in groups for draft in group["drafts"]):
        models = [f"--target={folder / draft['target']}"]
        if not draft["inside_target"]:
            models.append(f"--draft={FAMILIES / 'drafts' / draft['name']}")
        add(draft["name"], models, "tree")
    return cases


def trained(folder: Path) -> list[Case]:
    """These have something to accept, so they get a trial with its controls, and a probe."""
    prompts = (TRAINED / "prompts.jsonl").read_text().splitlines()
    cases = []
    for file in sorted(TRAINED.glob("*.json")):
        reference = json.loads(file.read_bytes())
        answered = zip(map(json.loads, prompts), reference["output_ids"])
        lines = [prompt | {"output_ids": answer} for prompt, answer in answered]
        arguments = [f"--target={TRAINED / reference.get('target', file.stem)}"]
        if "draft" in reference:
            arguments.append(f"--draft={TRAINED / reference['draft']}")
        elif "method" in reference:
            arguments.append(f"--method={reference['method']}")
        arguments.append(write_lines(folder / f"{file.stem}.jsonl", lines))
        arguments.append("--max-new-tokens=24")
        for command in (["generate"], ["test"], ["test", "--probe"]):
            name = f"trained {file.stem}, {' '.join(command)}"
            cases.append(Case(name, [*command, *arguments]))
    return cases
