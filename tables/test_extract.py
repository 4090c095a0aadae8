"""Runs the extraction on made-up wheels: `python3 tables/test_extract.py`."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path

import table
from made_up import MODELS, SGLANG, VLLM

ARGUMENTS = "vllm/engine/arg_utils.py"
WITH_A_FLAG = VLLM | {ARGUMENTS: VLLM[ARGUMENTS] + 'parser.add_argument("--fast")\n'}


class Extraction(unittest.TestCase):
    def setUp(self) -> None:
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for folder in ("index", "wheels", "vllm", "sglang"):
            (self.root / folder).mkdir()

    def wheel(self, release: str, files: dict[str, str], folder: str = "wheels") -> Path:
        package = next(iter(files)).partition("/")[0]
        path = self.root / folder / f"{package}-{release}-py3-none-any.whl"
        about = f"{package}-{release}.dist-info"
        metadata = {
            f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {package}\nVersion: {release}\n",
            f"{about}/WHEEL": "Wheel-Version: 1.0\nTag: py3-none-any\n",
        }
        with zipfile.ZipFile(path, "w") as archive:
            for name, text in (files | metadata).items():
                archive.writestr(name, text)
        return path

    def extract(self, arguments: str, code: int = 0) -> str:
        script = str(Path(__file__).with_name("extract.py"))
        folders = [f"--tables={self.root}", f"--wheels={self.root / 'wheels'}"]
        index = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(self.root / "index")}
        command = [sys.executable, script, *folders, *arguments.split()]
        done = subprocess.run(command, env=os.environ | index, capture_output=True, text=True)
        self.assertEqual(done.returncode, code, done.stderr)
        return done.stdout + done.stderr

    def names(self, engine: str, release: str) -> dict[str, str]:
        facts = sorted(table.read(self.root / engine)[release])
        return {own: " ".join(name for other, name in facts if other == own) for own, _ in facts}

    def test_what_a_release_of_vllm_has(self) -> None:
        self.wheel("0.19.1", VLLM)
        self.extract("vllm==0.19.1")
        names = self.names("vllm", "0.19.1")
        expected = {
            "flag": "--api-key --speculative-config -sc",
            "key": "method num_speculative_tokens rejection_sample_method",
            "method": "eagle eagle3 ngram",
            # The other inherits the interface, and its decoder does not take the ids.
            "aux": "LlamaForCausalLM",
            "hybrid": "Qwen3NextForCausalLM",
            "pipeline": "DeepSeekMTPModel LlamaForCausalLM",
            "mtp": "deepseek_v3",
            "mtp-pipeline": "deepseek_v3",
            "speculator": "eagle3",
        }
        self.assertEqual({key: names[key] for key in expected}, expected)
        self.assertNotIn("BertModel", names["known"])
        self.assertIn("Eagle3LlamaForCausalLM.attention_bias", names["reads"])
        self.assertNotIn("cache_config", names["reads"])

    def test_what_a_release_of_sglang_has(self) -> None:
        self.wheel("0.5.1", SGLANG)
        self.extract("sglang==0.5.1")
        names = self.names("sglang", "0.5.1")
        expected = {
            "flag": "--model --model-path --speculative-algorithm",
            "method": "EAGLE3 NEXTN",
            "eagle3": "LlamaForCausalLM",
            "draft": "LlamaForCausalLMEagle3",
            "mtp": "DeepseekV3ForCausalLM",
            "quantisation": "fp8 mxfp4",
        }
        self.assertEqual({key: names[key] for key in expected}, expected)

    def test_a_new_release_needs_only_its_own_wheel_and_a_name_may_come_back(self) -> None:
        for release, files in [("0.19.1", WITH_A_FLAG), ("0.19.1.post1", VLLM)]:
            path = self.wheel(release, files)
            self.extract(f"vllm=={release}")
            path.unlink()
        for release in ("0.19.0", "0.100.0", "0.101.0rc1"):
            self.wheel(release, WITH_A_FLAG, "index")
        self.extract("vllm")
        self.assertEqual(
            list(table.read(self.root / "vllm")), ["0.19.1", "0.19.1.post1", "0.100.0"]
        )
        flags = (self.root / "vllm/flags.tsv").read_text()
        self.assertIn("--fast\t0.19.1\t0.19.1.post1\n--fast\t0.100.0\t\n", flags)

    def test_check_shows_a_row_that_was_edited_and_writes_nothing(self) -> None:
        self.wheel("0.19.1", VLLM)
        self.extract("vllm==0.19.1")
        self.extract("vllm --check")
        flags = self.root / "vllm/flags.tsv"
        flags.write_text(flags.read_text().replace("-sc", "-sd"))
        self.assertIn("+-sc\t0.19.1", self.extract("vllm --check", 1))
        self.assertIn("-sd", flags.read_text())

    def test_a_release_that_moved_something_is_refused(self) -> None:
        many = "".join(f'parser.add_argument("--f{number}")\n' for number in range(9))
        self.wheel("0.19.1", VLLM | {ARGUMENTS: VLLM[ARGUMENTS] + many})
        self.extract("vllm==0.19.1")
        for change, cause in [
            ({ARGUMENTS: ""}, "it seems to lack flag --speculative-config"),
            ({f"{MODELS}/llama.py": ""}, "has no class LlamaForCausalLM"),
            ({"vllm/config/speculative.py": ""}, "has no hf_config_override"),
            ({}, "lacks 9 of the 12 `flag` names of 0.19.1"),
        ]:
            self.wheel("0.19.2", VLLM | change)
            self.assertIn(cause, self.extract("vllm==0.19.2", 1))
            self.assertEqual(list(table.read(self.root / "vllm")), ["0.19.1"])
        self.extract("vllm==0.19.2 --accept-losses")


if __name__ == "__main__":
    unittest.main()
