"""Times a mean loss and its gradient in PyTorch, Liger and QuACK for bench/run.

It reads a case's name from each line of its input, and answers with a JSON list of the modes.
"""

import contextlib
import functools
import importlib.util
import inspect
import json
import math
import statistics
import sys
import time
from collections.abc import Callable, Iterator

import torch
from torch.nn import functional

from programs import Timing
from torch_graph import CapturedStep, Step

LossFunction = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]

LOSSES: dict[str, LossFunction] = {
    "ce": functional.cross_entropy,
    "mse": functional.mse_loss,
    "bce": functional.binary_cross_entropy_with_logits,
}


def random_batch(name: str) -> tuple[torch.Tensor, torch.Tensor]:
    loss, dtype, size = name.split(".")
    shape = [int(extent) for extent in size.split("x")]
    element = {"f32": torch.float32, "bf16": torch.bfloat16}[dtype]
    predictions = 2 * torch.randn(shape, dtype=element, device="cuda")
    if loss == "ce":
        return predictions, torch.randint(shape[1], shape[:1], device="cuda")
    return predictions, torch.rand_like(predictions)


def make_step(function: LossFunction, predictions: torch.Tensor, targets: torch.Tensor) -> Step:
    inputs = predictions.clone().requires_grad_()

    def step() -> torch.Tensor:
        loss = function(inputs, targets)
        torch.autograd.grad(loss, inputs)
        return loss.detach()

    return step


def quack_modes(logits: torch.Tensor, labels: torch.Tensor) -> Iterator[tuple[str, Step]]:
    from quack.cross_entropy import cross_entropy, cross_entropy_fwd

    def one_pass() -> torch.Tensor:
        """The gradient is that of the sum, which favours QuACK."""
        losses: torch.Tensor = cross_entropy_fwd(logits, labels, return_dx=True)[0]
        return losses.mean()

    for mode, step in (
        ("autograd", make_step(cross_entropy, logits, labels)),
        ("one_pass", one_pass),
    ):
        yield mode, step
        yield f"{mode}+graph", step


def modes(
    loss: str, predictions: torch.Tensor, targets: torch.Tensor
) -> Iterator[tuple[str, str, Step]]:
    """Liger waits for the host, so it cannot be replayed as a graph."""
    step_of = functools.partial(make_step, predictions=predictions, targets=targets)
    compiled = torch.compile(LOSSES[loss], dynamic=False)
    for mode in ("eager", "graph", "compile", "compile+graph"):
        yield "torch", mode, step_of(compiled if "compile" in mode else LOSSES[loss])
    if loss != "ce":
        return
    if importlib.util.find_spec("liger_kernel") is not None:
        from liger_kernel.transformers.cross_entropy import LigerCrossEntropyLoss

        yield "liger", "default", step_of(LigerCrossEntropyLoss())
        if "in_place" in inspect.signature(LigerCrossEntropyLoss).parameters:
            yield "liger", "in_place", step_of(LigerCrossEntropyLoss(in_place=True))
    # QuACK copies rows in pieces of at least 4 bytes.
    if importlib.util.find_spec("quack") is not None and predictions[0].nbytes % 4 == 0:
        for mode, step in quack_modes(predictions, targets):
            yield "quack", mode, step


def median_microseconds(step: Step) -> float:
    def per_call(calls: int) -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            step()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) * 1e6 / calls

    calls = 20 if per_call(3) < 5000 else 3
    return statistics.median(per_call(calls) for _ in range(9))


def timings_of(name: str) -> Iterator[Timing]:
    if not torch.cuda.is_available():
        yield {"missing": "this PyTorch sees no GPU"}
        return
    torch.manual_seed(0)
    loss = name.partition(".")[0]
    predictions, targets = random_batch(name)
    expected = LOSSES[loss](predictions.float(), targets).item()
    for impl, mode, step in modes(loss, predictions, targets):
        if "graph" in mode:
            step = CapturedStep(step)
        if not math.isclose(step().item(), expected, rel_tol=0.01):
            raise RuntimeError(f"{impl} gives a wrong loss in the mode {mode}")
        yield {"us": median_microseconds(step), "impl": impl, "mode": mode}


def answer_cases(time_case: Callable[[str], Iterator[Timing]]) -> None:
    """Answers each name on the standard input with a JSON list of its timings."""
    for line in sys.stdin:
        with contextlib.redirect_stdout(sys.stderr):
            timings = list(time_case(line.strip()))
        torch.compiler.reset()
        torch.cuda.empty_cache()
        print(json.dumps(timings), flush=True)


if __name__ == "__main__":
    answer_cases(timings_of)
