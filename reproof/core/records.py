"""Save dataclasses that hold NumPy arrays as bytes, and load them again. Loading runs no code."""

from functools import cache
from typing import Any, TypeVar

import msgspec
import numpy as np

T = TypeVar("T")


def _pack_array(value: Any) -> msgspec.msgpack.Ext:
    if not isinstance(value, np.ndarray):
        raise NotImplementedError(f"{type(value)} cannot be saved")
    return msgspec.msgpack.Ext(1, msgspec.msgpack.encode((value.dtype.str, value.shape, value.tobytes())))


def _unpack_array(code: int, data: memoryview) -> Any:
    dtype, shape, content = msgspec.msgpack.decode(data, type=tuple[str, tuple[int, ...], bytearray])
    return np.frombuffer(content, dtype).reshape(shape)


@cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind, ext_hook=_unpack_array)


def dump(record: object) -> bytes:
    return msgspec.msgpack.encode(record, enc_hook=_pack_array)


def load(data: bytes, kind: type[T]) -> T:
    record: T = _decoder(kind).decode(data)  # type: ignore[arg-type]
    return record
