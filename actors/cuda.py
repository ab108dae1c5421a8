"""Prints, as JSON, the GPUs that CUDA finds. Its text is run by an image's Python, which may be 3.6."""

import ctypes
import json
import signal
from contextlib import suppress
from typing import Dict, List, Optional

# A driver that hangs must not hold the job. Arbitrary.
SECONDS = 120


def models(cuda: ctypes.CDLL) -> List[str]:
    def call(function: str, *arguments: object) -> None:
        status, name = getattr(cuda, function)(*arguments), ctypes.c_char_p()
        if status:
            cuda.cuGetErrorName(status, ctypes.byref(name))
            raise OSError(f"{function} gave {name.value.decode() if name.value else status}")

    count, device, name, found = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(256), []
    call("cuInit", 0)
    call("cuDeviceGetCount", ctypes.byref(count))
    for number in range(count.value):
        call("cuDeviceGet", ctypes.byref(device), number)
        call("cuDeviceGetName", name, len(name), device)
        found.append(name.value.decode(errors="replace"))
    return found


def driver() -> Optional[str]:
    """An image can ask NVIDIA's toolkit to leave this library out."""
    with suppress(OSError):
        nvml, version = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.create_string_buffer(80)
        if not (nvml.nvmlInit_v2() or nvml.nvmlSystemGetDriverVersion(version, len(version))):
            return version.value.decode(errors="replace")
    return None


def look() -> Dict[str, object]:
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
        return {"models": models(cuda), "driver": driver()}
    except OSError as error:
        return {"failure": str(error)}


if __name__ == "__main__":
    signal.alarm(SECONDS)
    print(json.dumps(look()))
