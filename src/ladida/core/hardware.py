"""Choosing a device and a precision that suits it, and measuring its memory."""

import os
import re
import timeit
from collections.abc import Callable
from pathlib import Path

import psutil
import torch

from ladida.core.errors import LadidaError

# Where a container sees its own limit, under the two versions of Linux's control groups. psutil sees only the host.
CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))

# oneDNN keeps a kernel for each of 1,024 shapes, twice over. Batches vary in shape, so that would grow to a gigabyte.
for _cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_cache, "96")


def choose_device(name: str = "auto") -> torch.device:
    """`auto` is CUDA, else the CPU: the untested MPS must be asked for. A device that is not there is an error."""
    available = {"cuda": torch.cuda.is_available(), "cpu": True, "mps": torch.backends.mps.is_available()}
    present = [kind for kind, there in available.items() if there]
    name = present[0] if name.lower() == "auto" else name.lower()
    numbered = re.fullmatch(r"cuda:(0|[1-9][0-9]{0,2})", name)
    if name not in present and not (numbered and int(numbered[1]) < torch.cuda.device_count()):
        raise LadidaError(f"--device {name}: this machine has no such device. Use auto, {' or '.join(present)}.")
    if name.startswith("cuda"):  # cuDNN compiles its attention anew for each shape, and ours change at every step
        torch.backends.cuda.enable_cudnn_sdp(False)
    return torch.device(name)


def choose_precision(name: str, device: torch.device) -> torch.dtype:
    """`auto` is bfloat16 only where the hardware multiplies it faster than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and _processor_gains()
    return torch.bfloat16 if name == "bfloat16" or (name == "auto" and native) else torch.float32


def works(probe: Callable[[], object]) -> bool:
    """Asks torch about a fast path. Such questions are private there, so one that it has dropped means no."""
    try:
        return bool(probe())
    except (AttributeError, RuntimeError, TypeError):
        return False


def processor_has(feature: str) -> bool:
    return works(lambda: getattr(torch.cpu, f"_is_{feature}_supported")())


def _processor_gains() -> bool:
    """The Xeons that have float16 instructions too gain only through AMX, which a virtual machine may hide."""
    float16 = works(lambda: torch.ops.mkldnn._is_mkldnn_fp16_supported())
    return processor_has("avx512_bf16") and (processor_has("amx_tile") or not float16)


def multiply_rate() -> float:
    """The float32 multiplications that the CPU makes in a second. It takes a fraction of one to find out."""
    square = torch.ones(768, 768)
    return len(square) ** 3 / min(timeit.repeat(lambda: square @ square, number=1, repeat=5))


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    """Inside it, products are in `dtype` while weights that learn stay in float32."""
    return torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16)


def memory(device: torch.device) -> int:
    """The bytes that training may use on `device`, beyond what this process already holds there."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    limits = [path.read_text().strip() for path in CONTAINER_LIMITS if path.exists()]
    held = psutil.Process().memory_info().rss
    sharing = int(os.environ.get("LOCAL_WORLD_SIZE", 1))  # the processes that a launcher started on this machine
    contained = (int(limit) // sharing - held for limit in limits if limit != "max")
    return min([psutil.virtual_memory().available // sharing, *contained])
