"""The benchmark cases, and how each implementation is timed. Tenure is always the first."""

import json
import sys
from dataclasses import asdict, dataclass, replace

from programs import (
    HERE,
    MissingError,
    Timing,
    package_folder,
    program,
    rmm_program,
    timings_from,
    timings_from_worker,
    use_package,
)


def fastest(modes: list[Timing]) -> Timing:
    if not modes:
        raise MissingError("it cannot take this shape")
    times = {timing["mode"]: timing["us"] for timing in modes}
    best = min(modes, key=lambda timing: float(timing["us"]))
    return {key: value for key, value in best.items() if key not in ("mode", "impl")} | {
        "modes": times
    }


@dataclass(frozen=True)
class PoolCase:
    """pool_cases.hpp has the patterns, and pools.cpp the ways of calling Tenure."""

    pattern: str
    way: str = "owner"
    device: str = "cuda"
    impls: tuple[str, ...] = ("tenure", "rmm", "cuda_async")

    def time(self, name: str, impl: str) -> Timing:
        if impl == "rmm":
            return fastest(
                [
                    timings_from(rmm_program(), self.pattern, mode)[0] | {"mode": mode}
                    for mode in ("pool", "arena")
                ]
            )
        way = self.way if impl == "tenure" else impl
        return timings_from(program("pools"), self.pattern, way)[0]


@dataclass(frozen=True)
class PairedCase:
    """A program that times Tenure and its peer in turn."""

    program_name: str
    device: str = "cuda"
    impls: tuple[str, ...] = ("tenure", "cuda")

    def time(self, name: str, impl: str) -> Timing:
        return timings_from(program(self.program_name), name)[self.impls.index(impl)]


@dataclass(frozen=True)
class FieldCase:
    """The name says the model and the work; fields.cu says how."""

    device: str = "cuda"
    impls: tuple[str, ...] = ("tenure",)

    def time(self, name: str, impl: str) -> Timing:
        return timings_from(program("fields"), name)[0]


@dataclass(frozen=True)
class AllocatorCase:
    """A step of ResNet-50 in PyTorch, with these batch sizes in turn; with none, a small tensor."""

    batch_sizes: tuple[int, ...]
    device: str = "cuda"
    impls: tuple[str, ...] = ("tenure", "torch")

    def time(self, name: str, impl: str) -> Timing:
        package_folder("torchvision", "torchvision")
        use_package()
        script = HERE / "torch_allocator.py"
        return timings_from(sys.executable, script, impl, json.dumps(self.batch_sizes))[0]


@dataclass(frozen=True)
class PackageCase:
    """The name says the work; torch_package.py says how."""

    device: str = "cuda"
    impls: tuple[str, ...] = ("tenure", "torch")

    def time(self, name: str, impl: str) -> Timing:
        use_package()
        if impl == "cpp":
            return time_in_tenure([STEP_CASES["step." + name.split(".")[2]]])[0]
        modes = timings_from_worker(HERE / "torch_package.py", name)
        return fastest([timing for timing in modes if timing["impl"] == impl])


# The module of each peer, and its name for pip.
LOSS_PACKAGES = {
    "torch": ("torch", "torch"),
    "liger": ("liger_kernel", "liger-kernel"),
    "cce": ("cut_cross_entropy", "cut-cross-entropy"),
    "quack": ("quack", "quack-kernels"),
}


@dataclass(frozen=True)
class LossCase:
    """The name says the work; losses.cpp says how."""

    device: str = "cuda"
    impls: tuple[str, ...] = ("tenure", "floor", "torch", "liger", "quack")

    def time(self, name: str, impl: str) -> Timing:
        if impl in ("tenure", "floor"):
            return timings_from(program("losses"), name)[self.impls.index(impl)]
        package_folder("torch", "torch")
        package_folder(*LOSS_PACKAGES[impl])
        modes = timings_from_worker(HERE / "torch_losses.py", name)
        return fastest([timing for timing in modes if timing["impl"] == impl])


@dataclass(frozen=True)
class LinearLossCase:
    """The name says the work; linear_losses.cpp says how."""

    device: str = "cuda"
    impls: tuple[str, ...] = ("tenure", "floor", "torch", "liger", "cce", "quack")

    def time(self, name: str, impl: str) -> Timing:
        if impl in ("tenure", "floor"):
            return timings_from(program("linear_losses"), name)[self.impls.index(impl)]
        package_folder("torch", "torch")
        package_folder(*LOSS_PACKAGES[impl])
        sizes = name.split(".")[1].split("x")
        return fastest(timings_from(sys.executable, HERE / "torch_linear_losses.py", impl, *sizes))


@dataclass(frozen=True)
class StepCase:
    """One step of Adam, or inference, on a dense network with the batch on the device."""

    device: str
    precision: str
    widths: tuple[int, ...]
    batch: int
    steps_per_repeat: int
    torch_modes: tuple[str, ...]
    loss: str = "cross_entropy"
    activation: str = "ReLU"
    bias: bool = True
    trains: bool = True
    # "dropout" follows each hidden layer, and "batch_norm" or "layer_norm" precedes its activation;
    # "residual" wraps each one that keeps its width.
    extra: str = ""
    # "split" has the caller's own loss and the input gradient; "shuffled" takes random batches.
    form: str = ""
    # Of a shuffled data set that is larger than a batch.
    data_rows: int = 0
    # Whether each step has a new batch size.
    changing: bool = False
    learning_rate: float = 1e-3
    warm_up_steps: int = 50
    repeats: int = 15
    impls: tuple[str, ...] = ("tenure", "torch")

    def time(self, name: str, impl: str) -> Timing:
        if impl == "torch":
            return fastest(time_in_torch([self])[0])
        return time_in_tenure([self], fused=impl == "tenure", graphs=impl == "replayed")[0]


def time_in_tenure(cases: list[StepCase], fused: bool = True, graphs: bool = False) -> list[Timing]:
    specs = [json.dumps({**asdict(case), "fused": fused, "graphs": graphs}) for case in cases]
    return timings_from(program("steps"), *specs)


TORCH_TIMINGS: dict[StepCase, list[Timing]] = {}


def time_in_torch(cases: list[StepCase]) -> list[list[Timing]]:
    """Each case's modes. Those asked for together are compiled side by side, and none twice."""
    package_folder("torch", "torch")
    if new := [case for case in dict.fromkeys(cases) if case not in TORCH_TIMINGS]:
        specs = [json.dumps(asdict(case)) for case in new]
        for timing in timings_from(sys.executable, HERE / "torch_steps.py", *specs):
            modes = TORCH_TIMINGS.setdefault(new[timing["index"]], [])
            modes.append({"us": timing["us"], "mode": timing["mode"]})
    return [TORCH_TIMINGS[case] for case in cases]


TORCH_MODES = ("eager", "compile", "graph", "compile+graph")
WITH_GENERAL = ("tenure", "general", "torch")
NARROW_64 = StepCase(
    device="cuda",
    precision="bf16",
    widths=(32, 64, 64, 64, 16),
    batch=262_144,
    steps_per_repeat=50,
    torch_modes=TORCH_MODES,
    loss="mse",
    bias=False,
    impls=WITH_GENERAL,
)
NARROW_128 = replace(NARROW_64, widths=(32, 128, 128, 128, 16))
SMALL_ON_CPU = StepCase(
    device="cpu",
    precision="fp32",
    widths=(784, 256, 128, 10),
    batch=128,
    steps_per_repeat=50,
    torch_modes=("eager",),
)

SMALL = replace(
    SMALL_ON_CPU,
    device="cuda",
    precision="tf32",
    steps_per_repeat=200,
    torch_modes=TORCH_MODES,
    impls=WITH_GENERAL,
)
WIDE = StepCase(
    device="cuda",
    precision="bf16",
    widths=(4096, 4096, 4096, 4096, 1024),
    batch=8192,
    steps_per_repeat=10,
    torch_modes=TORCH_MODES,
    # At the usual rate most units die, and zeros multiply faster than real numbers.
    learning_rate=1e-5,
)
# These are set beside Tenure's own steady cases, and have no peer.
ALONE = ("tenure", "general")
FEW_ROWS = replace(NARROW_64, batch=4096, steps_per_repeat=200, impls=ALONE)

STEP_CASES = {
    "step.small": replace(SMALL, impls=("tenure", "general", "replayed", "torch")),
    "step.small.changing": replace(SMALL, changing=True, impls=ALONE),
    **{
        f"step.small.shuffled{rows}": replace(SMALL, form="shuffled", data_rows=rows, impls=ALONE)
        for rows in (513, 1100, 65_536)
    },
    "step.narrow64": NARROW_64,
    "step.narrow128": NARROW_128,
    "step.uneven": replace(
        NARROW_64,
        widths=(27, 100, 75, 50, 7),
        batch=250_001,
        loss="cross_entropy",
        activation="GELU",
        bias=True,
    ),
    "step.narrow16": replace(NARROW_64, widths=(32, 16, 16, 16, 16)),
    "step.width65": replace(NARROW_64, widths=(32, 65, 65, 65, 16)),
    "step.width129": replace(NARROW_64, widths=(32, 129, 129, 129, 16)),
    "step.width256": replace(NARROW_64, widths=(32, 256, 256, 256, 16)),
    "step.deep128": replace(NARROW_64, widths=(32, *[128] * 5, 16)),
    "step.inputs33": replace(NARROW_64, widths=(33, 128, 128, 128, 16)),
    "step.bias": replace(NARROW_64, bias=True),
    "step.gelu": replace(NARROW_64, activation="GELU"),
    "step.dropout": replace(NARROW_64, extra="dropout"),
    "step.residual": replace(NARROW_64, extra="residual"),
    "step.shuffled": replace(NARROW_64, form="shuffled"),
    "step.batch_norm": replace(NARROW_64, extra="batch_norm", impls=("tenure", "torch")),
    "step.layer_norm": replace(NARROW_64, extra="layer_norm"),
    "step.fp32": replace(NARROW_64, precision="fp32", impls=("tenure", "torch")),
    "step.changing": replace(NARROW_64, changing=True, impls=ALONE),
    "step.rows4096": FEW_ROWS,
    "step.rows4096.changing": replace(FEW_ROWS, changing=True),
    "split.rows4096": replace(FEW_ROWS, form="split"),
    "split.rows4096.changing": replace(FEW_ROWS, form="split", changing=True),
    "split.narrow64": replace(NARROW_64, form="split"),
    "infer.narrow64": replace(NARROW_64, trains=False),
    "infer.narrow128": replace(NARROW_128, trains=False),
    "step.wide": WIDE,
    "step.odd": replace(WIDE, widths=(4095, 4095, 4095, 4095, 1024)),
    "step.cpu": SMALL_ON_CPU,
    "step.cpu.changing": replace(SMALL_ON_CPU, changing=True, impls=("tenure",)),
}

FIELD_WORKS = ("step", "step16k", "odd", "ordered", "fp32", "split", "eikonal", "infer", "kernel")

LINEAR_SHAPES = ("8192x768x50257", "8192x2304x256000", "16384x4096x128256")

Case = (
    PoolCase
    | PairedCase
    | AllocatorCase
    | PackageCase
    | LossCase
    | LinearLossCase
    | StepCase
    | FieldCase
)
CASES: dict[str, Case] = {
    "pool.pair": PoolCase("pair"),
    "pool.used": PoolCase("pair", "used"),
    "pool.random": PoolCase("random"),
    "pool.threads": PoolCase("threads"),
    "pool.streams": PoolCase("streams"),
    "pool.borrowed": PoolCase("pair", "raw"),
    "pool.borrowed.random": PoolCase("random", "raw"),
    "pool.borrowed.threads": PoolCase("threads", "raw"),
    "pool.borrowed.resource": PoolCase("pair", "resource"),
    "pool.borrowed.used": PoolCase("pair", "borrowed_used"),
    "pool.growing": PoolCase("growing", impls=("tenure", "cuda_async")),
    "pool.growing.large": PoolCase("growing_large", impls=("tenure", "cuda_async")),
    "pool.holes": PoolCase("holes", impls=("tenure",)),
    "pool.traced": PoolCase("pair", "traced", impls=("tenure",)),
    "pool.traced.threads": PoolCase("threads", "traced", impls=("tenure",)),
    **{
        f"pool.{form}": PairedCase("residency")
        for form in ("sleep", "sleep.small", "spill", "spill.small", "spill.reading")
    },
    **{
        f"launch.{form}": PairedCase("launches")
        for form in ("own", "own.slices", "borrowed", "borrowed.slices", "captured")
    },
    **{
        f"copy.{form}": PairedCase("copies")
        for form in ("pinned", "upload", "download", "slices", "slices.borrowed")
    },
    "copy.overlap": PairedCase("copies", impls=("tenure", "serial")),
    "allocator.fixed": AllocatorCase(batch_sizes=(128,)),
    "allocator.varying": AllocatorCase(batch_sizes=(72, 96, 112, 128)),
    "torch.empty": AllocatorCase(batch_sizes=()),
    **{
        f"torch.{work}": PackageCase()
        for work in (
            "ce.f32.8192x32768",
            "ce.bf16.8192x50257",
            "ce.f32.128x10",
            "narrow64",
            "uneven",
            "wide",
        )
    },
    **{
        f"python.step.{work}": PackageCase(impls=("tenure", "cpp"))
        for work in ("small", "rows4096", "narrow64")
    },
    "ce.f32.4194304x10": LossCase(),
    "ce.f32.262144x1000": LossCase(),
    "ce.f32.8192x32768": LossCase(),
    "ce.bf16.8192x50257": LossCase(),
    "ce.bf16.4096x131072": LossCase(),
    "ce.f32.2048x262144": LossCase(),
    "ce.f32.1x131072": LossCase(),
    "ce.f32.1x131072.replayed": LossCase(impls=("tenure", "floor")),
    "mse.f32.268435456": LossCase(impls=("tenure", "floor", "torch")),
    "bce.f32.268435456": LossCase(impls=("tenure", "floor", "torch")),
    **{
        f"ce.{size}.{form}": LossCase(impls=("tenure", "floor"))
        for size in ("f32.4194304x10", "f32.8192x32768", "bf16.8192x50257")
        for form in ("forward", "smoothed", "ignoring", "counting", "probabilities")
    },
    **{f"lce.{shape}": LinearLossCase() for shape in LINEAR_SHAPES},
    **{
        f"lce.{name}": LinearLossCase(impls=("tenure", "floor"))
        for name in (
            *(f"{shape}.lean" for shape in LINEAR_SHAPES),
            *(f"{LINEAR_SHAPES[0]}.{form}" for form in ("ignoring", "frozen", "capped")),
            "8001x767x50257",
            "512x4096x128256",
        )
    },
    **STEP_CASES,
    **{f"field.{grid}.{work}": FieldCase() for grid in ("image", "volume") for work in FIELD_WORKS},
    **{
        f"field.{plain}.{work}": FieldCase()
        for plain in ("narrow64", "narrow128")
        for work in ("infer", "kernel")
    },
}
