"""A tree of parameters as one `.npz` file, with no pickle.

The arrays are the file's members. A JSON member holds the rest, and names each dataclass.
"""

import dataclasses
import io
import json
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from crowdspark.blocks.arrays import Array

_OUTLINE = "outline"


def to_bytes(tree: Any) -> bytes:
    """Pack crowdspark's dataclasses, tuples, lists, dicts, arrays and JSON's plain values."""
    arrays: dict[str, Any] = {}
    outline = json.dumps(_outline(tree, arrays))
    file = io.BytesIO()
    np.savez(file, **arrays, **{_OUTLINE: np.frombuffer(outline.encode(), np.uint8)})  # type: ignore[arg-type]
    return file.getvalue()


def from_bytes(content: bytes) -> Any:
    """The inverse of `to_bytes`."""
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        return _rebuild(json.loads(arrays[_OUTLINE].tobytes()), arrays)


def _outline(node: Any, arrays: dict[str, Any]) -> Any:
    if isinstance(node, np.ndarray | np.generic):
        name = f"array{len(arrays)}"
        arrays[name] = node
        return {"array" if isinstance(node, np.ndarray) else "scalar": name}
    if node is None or isinstance(node, bool | int | float | str):
        return node
    if isinstance(node, tuple | list):
        return {type(node).__name__: [_outline(child, arrays) for child in node]}
    if isinstance(node, Mapping):
        return {"dict": [_outline(pair, arrays) for pair in node.items()]}
    if dataclasses.is_dataclass(node):
        names = [field.name for field in dataclasses.fields(node) if field.init]
        return {
            "dataclass": [type(node).__module__, type(node).__name__],
            "fields": {name: _outline(getattr(node, name), arrays) for name in names},
        }
    raise TypeError(f"A {type(node).__name__} cannot be part of a checkpoint.")


def _rebuild(outline: Any, arrays: Mapping[str, Array]) -> Any:
    match outline:
        case {"array": name}:
            return arrays[name]
        case {"scalar": name}:
            return arrays[name][()]
        case {"tuple": children}:
            return tuple(_rebuild(child, arrays) for child in children)
        case {"list": children}:
            return [_rebuild(child, arrays) for child in children]
        case {"dict": pairs}:
            return dict(_rebuild(pair, arrays) for pair in pairs)
        case {"dataclass": [module, name], "fields": fields}:
            values = {field: _rebuild(value, arrays) for field, value in fields.items()}
            return _dataclass(module, name)(**values)
    return outline


def _dataclass(module: str, name: str) -> Any:
    """Only our own, and only those already imported, so that a file cannot choose code to run."""
    found = getattr(sys.modules.get(module), name, None)
    if not (module.startswith("crowdspark.") and dataclasses.is_dataclass(found)):
        raise ValueError(f"{module}.{name} is not a class of parameters.")
    return found
