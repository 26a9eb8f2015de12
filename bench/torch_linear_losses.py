"""Times a last layer with its cross-entropy in PyTorch, or a library for it, for bench/run.

usage: torch_linear_losses.py IMPL ROWS WIDTH CLASSES    prints a JSON line for each mode
"""

import contextlib
import functools
import json
import math
import sys
from collections.abc import Callable, Iterator

import torch
from torch.nn import functional

from programs import Timing
from torch_losses import median_microseconds

LinearLoss = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]


def plain(hidden: torch.Tensor, weights: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    return functional.cross_entropy(functional.linear(hidden, weights).float(), labels)


def modes(impl: str, width: int) -> dict[str, LinearLoss]:
    if impl == "liger":
        from liger_kernel.transformers import LigerFusedLinearCrossEntropyLoss

        fused = LigerFusedLinearCrossEntropyLoss()
        return {"default": lambda hidden, weights, labels: fused(weights, hidden, labels)}
    if impl == "cce":
        from cut_cross_entropy import linear_cross_entropy

        return {"default": linear_cross_entropy}
    if impl == "quack":
        from quack.linear_cross_entropy import chunked_linear_cross_entropy

        return {
            f"chunks{rows}": functools.partial(chunked_linear_cross_entropy, chunk_size=rows)
            for rows in (2048, 4096, 8192)
            if rows != width  # QuACK refuses a square chunk.
        }
    return {"eager": plain, "compile": torch.compile(plain, dynamic=False)}


def timings_of(impl: str, rows: int, width: int, classes: int) -> Iterator[Timing]:
    if not torch.cuda.is_available():
        yield {"missing": "this PyTorch sees no GPU"}
        return
    if impl == "quack" and classes % 2 != 0:
        yield {"missing": "it cannot take this shape"}
        return
    torch.manual_seed(0)
    hidden = torch.randn(rows, width, dtype=torch.bfloat16, device="cuda", requires_grad=True)
    weights = torch.randn(classes, width, dtype=torch.bfloat16, device="cuda") / math.sqrt(width)
    leaves = hidden, weights.requires_grad_()
    labels = torch.randint(classes, (rows,), device="cuda")
    for mode, function in modes(impl, width).items():

        def step(function: LinearLoss = function) -> torch.Tensor:
            loss = function(*leaves, labels)
            torch.autograd.grad(loss, leaves)
            return loss.detach()

        if abs(step().item() - math.log(classes) - 0.5) > 0.2:
            raise RuntimeError(f"{impl} gives a wrong loss in the mode {mode}")
        yield {"us": median_microseconds(step), "mode": mode}


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        timings = list(timings_of(sys.argv[1], *map(int, sys.argv[2:])))
    print("\n".join(map(json.dumps, timings)))
