#!/usr/bin/env python3
"""Compares training with PyTorch's, and passes weights both ways through safetensors.

Run the copy in the build's tests/ folder. It needs torch, safetensors and numpy. Tenure uses a GPU
if there is one; PyTorch trains in float64 on the CPU.
"""

import copy
import functools
import io
import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn, optim

HERE = Path(__file__).resolve().parent
DEVICE = "cuda" if os.environ.get("TENURE_REQUIRE_GPU") == "1" else "auto"
ROWS, FEATURES, CLASSES, BATCH, EPOCHS = 40, 6, 3, 12, 5  # 20 steps, with short last batches

OPTIMIZERS = {
    "sgd --lr 0.1": (optim.SGD, {"lr": 0.1}),
    "sgd --lr 0.05 --momentum 0.9 --weight-decay 0.01": (
        optim.SGD,
        {"lr": 0.05, "momentum": 0.9, "weight_decay": 0.01},
    ),
    "sgd --lr 0.05 --momentum 0.9 --nesterov": (
        optim.SGD,
        {"lr": 0.05, "momentum": 0.9, "nesterov": True},
    ),
    "adagrad --lr 0.05 --weight-decay 0.01": (optim.Adagrad, {"lr": 0.05, "weight_decay": 0.01}),
    "rmsprop --lr 0.005": (optim.RMSprop, {"lr": 0.005}),
    "rmsprop --lr 0.002 --momentum 0.8": (optim.RMSprop, {"lr": 0.002, "momentum": 0.8}),
    "adam --lr 0.01": (optim.Adam, {"lr": 0.01}),
    "adam --lr 0.01 --weight-decay 0.1": (optim.Adam, {"lr": 0.01, "weight_decay": 0.1}),
    "adamw --lr 0.01": (optim.AdamW, {"lr": 0.01}),
}


class ReLU2(nn.Module):
    def forward(self, x):
        return x.relu().square()


ACTIVATIONS = {
    "relu": nn.ReLU,
    "silu": nn.SiLU,
    "gelu": lambda: nn.GELU(approximate="tanh"),
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
    "leaky_relu": nn.LeakyReLU,
    "relu2": ReLU2,
}


def architecture_file(path, children, state):
    """A safetensors file as docs/files.md describes it, with these nodes as its architecture."""
    cameral = json.dumps({"root": {"type": "Stack", "children": children}})
    save_file(state, path, {"tenure.version": "1", "tenure.cameral": cameral})


class Workshop(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.x = torch.randn(ROWS, FEATURES) * 2 + 1
        self.labels = torch.arange(ROWS) % CLASSES
        np.save(self.folder / "x.npy", self.x.numpy())
        np.save(self.folder / "y.npy", self.labels.numpy())

    def tenure(self, words):
        command = [HERE.parent / "bin/tenure", *words.split()]
        result = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def train(self, flags):
        self.tenure(f"train --data x.npy --labels y.npy --out m.entity --device {DEVICE} {flags}")
        self.tenure("convert m.entity m.safetensors")
        return load_file(self.folder / "m.safetensors")

    def assert_answers_alike(self, model, network):
        text = self.tenure(f"predict {model} --data x.npy --raw --device {DEVICE}")
        outputs = torch.from_numpy(np.loadtxt(io.StringIO(text), delimiter=",", dtype="f4"))
        torch.testing.assert_close(outputs, network.eval()(self.x), rtol=1e-5, atol=1e-5)


class Training(Workshop):
    def check(self, flags, make, clip=None):
        # A bias before batch norm has no gradient, and adaptive optimizers would follow its noise.
        start = nn.Sequential(
            nn.Linear(FEATURES, 16, bias=False),
            nn.BatchNorm1d(16),
            nn.Tanh(),
            nn.Linear(16, CLASSES),
        )
        norm = {name: f"1.{name}" for name in ("weight", "bias", "running_mean", "running_var")}
        nodes = [
            {"type": "Dense", "weight": "0.weight"},
            {
                "type": "tenure.BatchNorm",
                "activation": "Tanh",
                "momentum": 0.1,
                "epsilon": 1e-5,
                **norm,
            },
            {"type": "Dense", "weight": "3.weight"},
        ]
        architecture_file(self.folder / "start", nodes, start.state_dict())
        trained = self.train(
            f"--init start --no-shuffle --batch-size {BATCH} --epochs {EPOCHS} {flags}"
        )

        network = copy.deepcopy(start).double()
        optimizer = make(network.parameters())
        for _ in range(EPOCHS):
            for x, labels in zip(
                self.x.double().split(BATCH), self.labels.split(BATCH), strict=True
            ):
                optimizer.zero_grad()
                nn.functional.cross_entropy(network(x), labels).backward()
                if clip:
                    nn.utils.clip_grad_norm_(network.parameters(), clip)
                optimizer.step()

        expected = network.state_dict()
        self.assertEqual(expected.pop("1.num_batches_tracked"), 20)
        differences = {
            key: (trained[key] - value).abs().max().item() for key, value in expected.items()
        }
        print(f"{flags}: largest difference {max(differences.values()):.1e}")
        # Each is checked, since Python's max() can pass over a NaN.
        self.assertTrue(all(value < 1e-5 for value in differences.values()), differences)

    def test_each_optimizer(self):
        for flags, (kind, settings) in OPTIMIZERS.items():
            with self.subTest(flags):
                self.check(f"--optimizer {flags}", functools.partial(kind, **settings))

    def test_clipping(self):
        self.check(
            "--optimizer sgd --lr 0.5 --clip-norm 0.5", functools.partial(optim.SGD, lr=0.5), 0.5
        )


class Exchange(Workshop):
    def test_both_ways_with_each_activation(self):
        for name, activation in ACTIVATIONS.items():
            with self.subTest(name):
                network = nn.Sequential(
                    nn.Linear(FEATURES, 8),
                    nn.BatchNorm1d(8),
                    activation(),
                    nn.Dropout(0.2),
                    nn.Linear(8, CLASSES),
                )
                network(self.x)
                save_file(network.state_dict(), self.folder / "theirs")
                ours = self.train(f"--hidden 8 --activation {name} --batch-norm --dropout 0.2")
                self.tenure("convert theirs theirs.entity --like m.entity")
                self.assert_answers_alike("theirs.entity", network)

                network.load_state_dict(ours, strict=True)
                self.assert_answers_alike("m.entity", network)

    def test_every_welvet_model_opens_in_the_real_package(self):
        models = sorted((HERE / "fixtures/welvet").glob("*.entity"))
        self.assertGreater(len(models), 50)
        for model in models:
            shutil.copy(model, self.folder / "model")
            self.tenure("convert model m.safetensors")
            tensors = load_file(self.folder / "m.safetensors").values()
            count = json.loads(self.tenure("inspect model --json"))["parameters"]
            self.assertEqual(sum(tensor.numel() for tensor in tensors), count, model.name)


if __name__ == "__main__":
    unittest.main()
