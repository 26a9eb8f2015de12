"""Replays PyTorch's work as a CUDA graph."""

from collections.abc import Callable

import torch

Step = Callable[[], torch.Tensor]
"""Works on one batch and returns its loss."""


class CapturedStep:
    """A whole step as one CUDA graph. It reads its batch in place, which favours PyTorch."""

    def __init__(self, step: Step) -> None:
        self._step = step  # Owns the tensors that the graph points into.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                step()
        torch.cuda.synchronize()
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=stream):
            self._loss = step()

    def __call__(self) -> torch.Tensor:
        self._graph.replay()
        return self._loss
