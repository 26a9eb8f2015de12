"""The benchmark cases. Tenure and each peer are given the same description."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StepCase:
    """One step of Adam on a ReLU network with cross-entropy, with the batch on the device."""

    device: str
    precision: str
    widths: tuple[int, ...]
    batch: int
    steps_per_repeat: int
    torch_modes: tuple[str, ...]
    warm_up_steps: int = 50
    repeats: int = 15


CASES = {
    "step.small": StepCase(
        device="cuda",
        precision="tf32",
        widths=(784, 256, 128, 10),
        batch=128,
        steps_per_repeat=200,
        torch_modes=("eager", "compile", "graph", "compile+graph"),
    ),
    "step.cpu": StepCase(
        device="cpu",
        precision="fp32",
        widths=(784, 256, 128, 10),
        batch=128,
        steps_per_repeat=50,
        torch_modes=("eager",),
    ),
}
