"""Calls Tenure's losses on PyTorch's tensors, through loss_bridge.cpp."""

import ctypes
from pathlib import Path

import torch

DTYPES = [torch.float32, torch.float64, torch.float16, torch.bfloat16, torch.int32, torch.int64]
REDUCTIONS = ["none", "sum", "mean"]
OPERANDS = ["predictions", "targets", "weights", "upstream"]
OPERANDS += ["loss", "gradient", "log_softmax", "log_sum_exp", "correct"]


class TenureError(Exception):
    pass


class Operand(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("dtype", ctypes.c_int64),
        ("rank", ctypes.c_int64),
        ("extents", ctypes.c_int64 * 8),
        ("strides", ctypes.c_int64 * 8),
    )


class Call(ctypes.Structure):
    _fields_ = (
        ("function", ctypes.c_char_p),
        ("gpu", ctypes.c_int64),
        ("reduction", ctypes.c_int64),
        ("parameter", ctypes.c_double),
        ("scale", ctypes.c_double),
        ("ignores", ctypes.c_int64),
        ("ignore_index", ctypes.c_int64),
        *((name, Operand) for name in OPERANDS),
    )


library = ctypes.CDLL(str(Path(__file__).resolve().parent / "libloss_bridge.so"))
library.run_loss.restype = ctypes.c_char_p


def operand_of(tensor):
    if tensor is None:
        return Operand(rank=-1)
    dtype = DTYPES.index(tensor.dtype)
    return Operand(tensor.data_ptr(), dtype, tensor.dim(), tuple(tensor.shape), tensor.stride())


def run(function, reduction="mean", parameter=0.0, scale=1.0, ignore_index=None, **tensors):
    """Writes the outputs among `tensors`, whose keys are those of OPERANDS."""
    device = tensors["predictions"].device
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    call = Call(
        function.encode(),
        device.index if device.type == "cuda" else -1,
        REDUCTIONS.index(reduction),
        parameter,
        scale,
        ignore_index is not None,
        ignore_index or 0,
        *(operand_of(tensors.get(name)) for name in OPERANDS),
    )
    if (message := library.run_loss(ctypes.byref(call))) is not None:
        raise TenureError(message.decode())
