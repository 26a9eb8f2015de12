"""Trains torchvision's ResNet-50 for bench/run, on Tenure's pool or on PyTorch's own allocator
with expandable segments.

usage: torch_allocator.py BATCH_SIZES [TENURE_LIBRARY]
"""

import ctypes
import json
import os
import statistics
import sys
import time
from collections.abc import Callable

import torch
import torchvision

STEPS_PER_REPEAT = 8
REPEATS = 7


def use_tenure(path: str) -> Callable[[], int]:
    """Returns a function that gives the peak of reserved bytes."""
    allocator = torch.cuda.memory.CUDAPluggableAllocator(
        path, "tenure_allocate", "tenure_deallocate"
    )
    library = ctypes.CDLL(path)
    record_stream = ctypes.cast(library.tenure_record_stream, ctypes.c_void_p).value
    allocator.allocator().set_record_stream_fn(record_stream)
    torch.cuda.memory.change_current_allocator(allocator)
    library.tenure_peak_reserved_bytes.restype = ctypes.c_size_t
    return lambda: int(library.tenure_peak_reserved_bytes(0))


def main(batch_sizes: list[int], library: str | None) -> None:
    if not library:
        os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    peak_reserved = use_tenure(library) if library else torch.cuda.max_memory_reserved
    torch.manual_seed(0)
    model = torchvision.models.resnet50().cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    images = torch.randn(max(batch_sizes), 3, 224, 224, device="cuda")
    labels = torch.randint(1000, (len(images),), device="cuda")

    def take_steps() -> float:
        for step in range(STEPS_PER_REPEAT):
            rows = batch_sizes[step % len(batch_sizes)]
            optimizer.zero_grad(set_to_none=True)
            with torch.autocast("cuda", torch.bfloat16):
                loss = torch.nn.functional.cross_entropy(model(images[:rows]), labels[:rows])
            loss.backward()
            optimizer.step()
        return float(loss.item())  # Waits for the device.

    first_loss = take_steps()
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        last_loss = take_steps()
        times.append((time.perf_counter() - start) * 1e6 / STEPS_PER_REPEAT)
    if not last_loss < first_loss:
        raise RuntimeError("the loss did not fall")
    print(json.dumps({"us": statistics.median(times), "peak_reserved_mib": peak_reserved() >> 20}))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else None)
