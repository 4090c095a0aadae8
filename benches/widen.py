"""Copies a small checkpoint with its 16-bit weights as f32, which holds them exactly."""

import io
import json
import pickle
import shutil
import struct
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

from shaped_pair import framed, write_json

HALF_STORAGES = {"HalfStorage": "F16", "BFloat16Storage": "BF16"}


def widened(data: bytes, dtype: str | None) -> bytes:
    count = len(data) // 2
    if dtype == "F16":
        return struct.pack(f"<{count}f", *struct.unpack(f"<{count}e", data))
    if dtype == "BF16":
        wide = bytearray(4 * count)
        wide[2::4], wide[3::4] = data[::2], data[1::2]
        return bytes(wide)
    return data


def widen_safetensors(path: Path) -> None:
    data = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", data)[0]
    header, body = json.loads(data[8:start]), bytearray()
    tensors = [entry for name, entry in header.items() if name != "__metadata__"]
    for tensor in sorted(tensors, key=lambda tensor: tensor["data_offsets"]):
        first, stop = tensor["data_offsets"]
        values = widened(data[start + first : start + stop], tensor["dtype"])
        tensor["data_offsets"] = [len(body), len(body) + len(values)]
        if tensor["dtype"] in HALF_STORAGES.values():
            tensor["dtype"] = "F32"
        body += values
    path.write_bytes(framed(header) + body)


class Storages(pickle.Unpickler):
    """Notes which storages of a torch pickle are 16-bit. It imports and runs nothing."""

    def __init__(self, data: bytes) -> None:
        super().__init__(io.BytesIO(data))
        self.dtypes: dict[str, str | None] = {}

    def find_class(self, module: str, name: str) -> Any:
        if name.endswith("Storage"):
            return name
        return OrderedDict if name == "OrderedDict" else lambda *_: None

    def persistent_load(self, storage: Any) -> None:
        _, kind, key, *_ = storage
        self.dtypes[key] = HALF_STORAGES.get(kind)


def widen_torch(path: Path) -> None:
    """Its pickle counts in elements, so only the storages' class names change there."""
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    (index,) = (name for name in files if name.endswith("/data.pkl"))
    storages = Storages(files[index])
    storages.load()
    for key, dtype in storages.dtypes.items():
        name = f"{index.removesuffix('.pkl')}/{key}"
        files[name] = widened(files[name], dtype)
    for kind in HALF_STORAGES:
        files[index] = files[index].replace(f"\n{kind}\n".encode(), b"\nFloatStorage\n")
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)


def copy_as_f32(source: Path, folder: Path) -> None:
    shutil.copytree(source, folder, copy_function=shutil.copyfile)
    for path in folder.glob("*.safetensors"):
        widen_safetensors(path)
    for path in folder.glob("*.bin"):
        widen_torch(path)
    config = json.loads((folder / "config.json").read_bytes())
    config |= {key: "float32" for key in ("dtype", "torch_dtype") if key in config}
    write_json(folder / "config.json", config)
