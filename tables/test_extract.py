"""Runs the extraction on made-up wheels: `python3 tables/test_extract.py`."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path

import of_llama_cpp
import table
from made_up import MODELS, SGLANG, TRTLLM, VLLM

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


class OfTrtllm(unittest.TestCase):
    SERVE = "tensorrt_llm/commands/serve.py"

    def setUp(self) -> None:
        self.tables = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def add(self, release: str, files: dict[str, str], code: int = 0) -> str:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        version = {"tensorrt_llm/version.py": f'__version__ = "{release}"\n'}
        for name, text in (files | version).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        script = Path(__file__).with_name("of_trtllm.py")
        command = [sys.executable, str(script), str(folder), f"--tables={self.tables}"]
        done = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual(done.returncode, code, done.stderr)
        return done.stderr

    def test_what_a_release_has(self) -> None:
        self.add("1.3.0rc3", TRTLLM)
        facts = sorted(table.read(self.tables)["1.3.0rc3"])
        names = {own: " ".join(name for other, name in facts if other == own) for own, _ in facts}
        expected = {
            "option": "--config --extra_llm_api_options --tp_size",
            "setting": "disagg_cluster speculative_config wait window",
            "flag": "--config --disagg-cluster --extra-llm-api-options --speculative-config "
            "--tp-size --wait --window",
            "method": "MTP",
            "key": "MTP.max_draft_len MTP.relaxed_topk MTP.speculative_model "
            "MTP.speculative_model_dir cuda_graph_config.enable_padding kv_cache_config.dtype "
            "moe_config.backend",
            "known": "BareForCausalLM LlamaForCausalLM MistralForCausalLM",
            # One of the others takes no draft, and the layers of the other capture nothing.
            "aux": "LlamaForCausalLM",
            "mtp": "deepseek_v3 glm4_moe",
        }
        self.assertEqual(names, expected)

    def test_each_candidate_is_a_release_and_comes_before_its_final(self) -> None:
        renamed = TRTLLM | {self.SERVE: TRTLLM[self.SERVE].replace("tp_size", "ranks")}
        for release, files in [("1.3.0", TRTLLM), ("1.3.0rc10", renamed), ("1.3.0rc3", TRTLLM)]:
            self.add(release, files)
        self.assertEqual(list(table.read(self.tables)), ["1.3.0rc3", "1.3.0rc10", "1.3.0"])
        flags = (self.tables / "flags.tsv").read_text()
        self.assertIn("--ranks\t1.3.0rc10\t1.3.0\n", flags)
        self.assertIn("--tp-size\t1.3.0rc3\t1.3.0rc10\n--tp-size\t1.3.0\t\n", flags)

    def test_a_release_that_moved_something_is_refused(self) -> None:
        for release, change, cause in [
            ("1.4.0", {self.SERVE: ""}, "it seems to lack option --config"),
            ("1.4.0", {"tensorrt_llm/llmapi/llm_args.py": ""}, "there is no class TorchLlmArgs"),
            ("1.4.0.dev1", {}, "version.py has no release's number"),
        ]:
            self.assertIn(cause, self.add(release, TRTLLM | change, 1))
        self.assertEqual(list(self.tables.iterdir()), [])


class LlamaCppTest(unittest.TestCase):
    def test_only_the_servers_options_count_and_a_removed_one_is_no_flag(self) -> None:
        source = """
    add_opt(common_arg(
        {"--jinja"}, {"--no-jinja"}, "help", [](common_params & params, bool value) {}
    ).set_examples({LLAMA_EXAMPLE_SERVER}));
    add_opt(common_arg({ "-c" }, "N", "help", [](common_params & params, int value) {}
    ).set_env("CTX"));
    add_opt(common_arg({"--other"}, "help", [](common_params & params) {}
    ).set_examples({LLAMA_EXAMPLE_CLI}));
    add_opt(common_arg({"--old"}, "N", "the argument has been removed",
        [](common_params & params, int value) {}
    ).set_env("OLD"));
"""
        usage = """
--jinja, --no-jinja                     help
-c N                                    help
                                        (env: CTX)
--old N                                 the argument has been removed
                                        (env: OLD)
"""
        switches = {(own, name) for own in ("flag", "switch") for name in ("--jinja", "--no-jinja")}
        expected = switches | {("flag", "-c"), ("variable", "CTX"), ("refused-variable", "OLD")}
        for options in (
            of_llama_cpp.options_in_source(source),
            of_llama_cpp.options_in_usage(usage),
        ):
            self.assertEqual(set(of_llama_cpp.of_options(list(options))), expected)


if __name__ == "__main__":
    unittest.main()
