"""Writes the GGUF files of the live tests: make_gguf.py PAIR_FILE FOLDER.

llama.cpp's own converter needs torch. This one knows only SmolLM2's layout, and needs only numpy.
"""

import json
import sys
import tomllib
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import deserialize

# llama.cpp compares the two vocabularies from this id on.
FIRST_COMPARED_TOKEN = 5


def write_tokenizer(writer: gguf.GGUFWriter, tokenizer: dict, altered: bool) -> None:
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["id"] for token in tokenizer["added_tokens"]}
    kinds = [gguf.TokenType.NORMAL] * len(tokens)
    for number in special:
        kinds[number] = gguf.TokenType.CONTROL
    if altered:
        tokens[FIRST_COMPARED_TOKEN] = "<altered>"
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_add_bos_token(False)


def write_sizes(writer: gguf.GGUFWriter, config: dict) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def write_weights(writer: gguf.GGUFWriter, config: dict, weights: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_width = config["hidden_size"] // config["num_attention_heads"]
    quantised = gguf.GGMLQuantizationType.Q8_0
    for name, tensor in deserialize(weights.read_bytes()):
        assert tensor["dtype"] == "BF16", name
        bits = np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16
        values = bits.view(np.float32).reshape(tensor["shape"])
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbouring values, and transformers the two halves of a head.
            halves = values.reshape(-1, 2, head_width // 2, values.shape[1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        new_name = names.get_name(name, try_suffixes=[".weight"])
        assert new_name, name
        if values.ndim == 1:
            writer.add_tensor(new_name, values)
        else:
            writer.add_tensor(
                new_name, gguf.quantize(values, quantised), raw_dtype=quantised
            )


def convert(model: dict, folder: Path, altered: bool = False) -> None:
    name = model["repo"].split("/")[1] + ("-altered" if altered else "")
    path = folder / f"{name}-Q8_0.gguf"
    if path.exists():
        return

    def fetch(file: str) -> Path:
        return Path(hf_hub_download(model["repo"], file, revision=model["revision"]))

    config = json.loads(fetch("config.json").read_bytes())
    partial = path.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    write_sizes(writer, config)
    write_tokenizer(writer, json.loads(fetch("tokenizer.json").read_bytes()), altered)
    write_weights(writer, config, fetch("model.safetensors"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.rename(path)


def main() -> None:
    pair_file, folder = map(Path, sys.argv[1:])
    pair = tomllib.loads(pair_file.read_text())
    convert(pair["target"], folder)
    convert(pair["draft"], folder)
    convert(pair["draft"], folder, altered=True)


if __name__ == "__main__":
    main()
