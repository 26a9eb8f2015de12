"""Times PyTorch's training step or inference for bench/run, and prints a JSON line for each mode.

usage: torch_steps.py CASE_NAME
"""

import json
import statistics
import sys
import time
from itertools import pairwise

import torch

from cases import STEP_CASES, StepCase
from torch_graph import CapturedStep, Step


class Residual(torch.nn.Sequential):  # type: ignore[misc]
    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return inputs + super().forward(inputs)


def make_model(case: StepCase) -> torch.nn.Module:
    layers: list[torch.nn.Module] = []
    for inputs, outputs in pairwise(case.widths[:-1]):
        activation = torch.nn.GELU("tanh") if case.activation == "gelu" else torch.nn.ReLU()
        block = [torch.nn.Linear(inputs, outputs, bias=case.bias), activation]
        layers += [Residual(*block)] if case.extra == "residual" and inputs == outputs else block
        if case.extra == "dropout":
            layers.append(torch.nn.Dropout(0.1))
    return torch.nn.Sequential(*layers, torch.nn.Linear(*case.widths[-2:], bias=case.bias))


def make_step(case: StepCase, mode: str) -> Step:
    torch.manual_seed(0)
    model = make_model(case).to(case.device)
    optimizer = torch.optim.Adam(
        model.parameters(), case.learning_rate, fused=True, capturable="graph" in mode
    )
    features = torch.rand(case.batch, case.widths[0], device=case.device)
    features.requires_grad_(case.form == "split")
    rows = torch.randperm(case.batch, device=case.device) if case.form == "shuffled" else ...
    if case.loss == "mse":
        loss_of = torch.nn.functional.mse_loss
        targets = torch.rand(case.batch, case.widths[-1], device=case.device)
    else:
        loss_of = torch.nn.functional.cross_entropy
        targets = torch.randint(case.widths[-1], (case.batch,), device=case.device)

    def forward() -> torch.Tensor:
        with torch.autocast(
            case.device, torch.bfloat16, case.precision == "bf16", cache_enabled=False
        ):
            outputs = model(features[rows]).float()
        return loss_of(outputs, targets[rows]) if case.trains else outputs

    loss_of_batch: Step = torch.compile(forward) if "compile" in mode else forward

    def step() -> torch.Tensor:
        if not case.trains:
            with torch.no_grad():
                return loss_of_batch()[0, 0]
        optimizer.zero_grad(set_to_none=True)
        features.grad = None
        loss = loss_of_batch()
        torch.autograd.backward(loss)
        optimizer.step()
        return loss.detach()

    return CapturedStep(step) if "graph" in mode else step


def median_microseconds(case: StepCase, step: Step) -> float:
    def take_steps(count: int) -> float:
        for _ in range(count - 1):
            step()
        return float(step().item())  # Waits for the device.

    first_loss = take_steps(1)
    if not take_steps(case.warm_up_steps) < first_loss and case.trains:
        raise RuntimeError("the loss did not fall")

    times = []
    for _ in range(case.repeats):
        start = time.perf_counter()
        take_steps(case.steps_per_repeat)
        times.append((time.perf_counter() - start) * 1e6 / case.steps_per_repeat)
    return statistics.median(times)


def main(case: StepCase) -> None:
    if case.device == "cuda" and not torch.cuda.is_available():
        print(json.dumps({"missing": "this PyTorch sees no GPU"}))
        return
    torch.backends.cuda.matmul.allow_tf32 = case.precision == "tf32"
    # Adam's moments decay into subnormal numbers, which are slow on a CPU. Tenure flushes them too.
    torch.set_flush_denormal(True)
    for mode in case.torch_modes:
        microseconds = median_microseconds(case, make_step(case, mode))
        print(json.dumps({"us": microseconds, "mode": mode}))


if __name__ == "__main__":
    main(STEP_CASES[sys.argv[1]])
