#!/usr/bin/env python3
"""Compares Embedding, LayerNorm, residual blocks, activations, objectives and weights with PyTorch.

Run the copy in the build's tests/ folder. It needs torch, safetensors and numpy. Tenure uses a GPU
if there is one; PyTorch trains in float64 on the CPU. take_steps.cpp has the same model.
"""

import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn import functional

HERE = Path(__file__).resolve().parent
ROWS, STEPS = 50, 10

ACTIVATIONS = {
    "Sine": lambda x: torch.sin(3 * x),
    "Softplus": functional.softplus,
    "Squareplus": lambda x: (x + torch.sqrt(x * x + 4)) / 2,
    "Exponential": torch.exp,
    "ELU": functional.elu,
}
TERMS = {
    "mse": lambda y, t: functional.mse_loss(y, t, reduction="none"),
    "l1": lambda y, t: functional.l1_loss(y, t, reduction="none"),
    "huber": lambda y, t: functional.huber_loss(y, t, reduction="none", delta=0.5),
    "relative_l2": lambda y, t: (y - t) ** 2 / (y.detach() ** 2 + 0.5),
}


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class Embedding(nn.Embedding):
    def forward(self, indices):
        return super().forward(indices).flatten(1)


class Add(nn.ModuleList):
    def forward(self, x):
        return sum(branch(x) for branch in self)


class Layers(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        self.x = torch.randint(7, (ROWS, 2))
        self.labels = torch.randint(3, (ROWS,))
        self.targets = torch.randn(ROWS, 3)
        self.weights = torch.rand(ROWS).where(torch.arange(ROWS) % 5 > 0, 0)

    def check(self, words, targets, loss_of, weights=None):
        network = nn.Sequential(
            Embedding(7, 4),
            nn.Linear(8, 6),
            Function(ACTIVATIONS[words[0]]),
            nn.Identity(),
            Add([nn.Identity(), nn.Sequential(nn.LayerNorm(6), nn.Tanh(), nn.Linear(6, 6))]),
            nn.Linear(6, 3),
        )
        start = {name: value.clone() for name, value in network.state_dict().items()}
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        save_file(start, folder / "start")
        np.save(folder / "x.npy", self.x.float().numpy())
        np.save(folder / "y.npy", targets.numpy())
        if weights is not None:
            np.save(folder / "w.npy", weights.numpy()[:, None])
        command = [HERE / "take_steps", *words]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 0, result.stderr)

        optimizer = torch.optim.SGD(network.double().parameters(), lr=0.01, momentum=0.9)
        losses = []
        for _ in range(STEPS):
            optimizer.zero_grad()
            loss = loss_of(network(self.x))
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        np.testing.assert_allclose(np.array(result.stdout.split(), float), losses, rtol=2e-5)

        expected = {name: value.clone() for name, value in network.state_dict().items()}
        network.load_state_dict(load_file(folder / "end"), strict=True)
        for name, value in network.state_dict().items():
            error = (value - expected[name]).norm() / (expected[name] - start[name]).norm()
            self.assertLess(error.item(), 1e-3, name)

    def test_each_activation(self):
        for name in ACTIVATIONS:
            with self.subTest(name):
                self.check(
                    [name, "mse"],
                    self.targets,
                    lambda y: functional.mse_loss(y, self.targets.double()),
                )

    def test_each_objective_with_and_without_row_weights(self):
        for name, terms in TERMS.items():
            for weights in (None, self.weights):
                factors = torch.ones(ROWS) if weights is None else weights

                def loss_of(y, terms=terms, factors=factors):
                    rows = terms(y, self.targets.double()).mean(1)
                    return (rows * factors).sum() / factors.sum()

                with self.subTest(name, weighted=weights is not None):
                    self.check(["ELU", name], self.targets, loss_of, weights)

    def test_class_weights(self):
        words = ["ELU", "cross_entropy", "0.5", "1", "4"]
        by_class = torch.tensor([0.5, 1, 4]).double()
        options = {"weight": by_class, "label_smoothing": 0.1}
        self.check(
            words, self.labels, lambda y: functional.cross_entropy(y, self.labels, **options)
        )

        def with_rows(y):
            rows = functional.cross_entropy(y, self.labels, reduction="none", **options)
            return (rows * self.weights).sum() / (by_class[self.labels] * self.weights).sum()

        self.check(words, self.labels, with_rows, self.weights)


if __name__ == "__main__":
    unittest.main()
