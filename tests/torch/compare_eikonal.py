#!/usr/bin/env python3
"""Compares the gradients of an eikonal loss through a hash grid with PyTorch's, in float64.

Run the copy in the build's tests/ folder. It needs torch. eikonal_gradients.cpp has the same model.
"""

import itertools
import json
import math
import subprocess
import unittest
from pathlib import Path

import torch
from torch.nn import functional

PRIMES = (1, 2654435761, 805459861)


def level_of(x, table, scale):
    side = math.ceil(scale) + 1
    position = (x * scale) + 0.5
    cell = position.floor()
    t = position - cell
    blend = t * t * (3 - 2 * t)
    total = 0
    for corner in itertools.product((0, 1), repeat=3):
        far = torch.tensor(corner)
        a, b, c = (cell.long() + far).T
        hashed = (a * PRIMES[0]) ^ (b * PRIMES[1]) ^ (c * PRIMES[2])
        index = hashed if len(table) < side**3 else a + (b * side) + (c * side**2)
        weight = torch.where(far == 1, blend, 1 - blend).prod(1, keepdim=True)
        total = total + weight * table[index % len(table)]
    return total


def field(x, weights, scales, entries):
    def dense(place, inputs):
        matrix = weights[f"{place}.weight"].view(-1, inputs.shape[1])
        return functional.linear(inputs, matrix, weights[f"{place}.bias"])

    tables = weights["0.0.weight"].view(-1, 2).split(entries)
    levels = [level_of(x, table, scale) for table, scale in zip(tables, scales, strict=True)]
    angles = x[:, :, None] * math.pi * torch.tensor([1, 2]).double()
    waves = torch.stack([angles.sin(), angles.cos()], -1).flatten(1)
    hidden = functional.softplus(dense(1, torch.cat([*levels, waves, x], 1)))
    hidden = functional.layer_norm(hidden, (32,), weights["2.weight"], weights["2.bias"])
    return dense(4, functional.silu(dense(3, functional.gelu(hidden, approximate="tanh"))))


class Eikonal(unittest.TestCase):
    def test_every_gradient(self):
        program = Path(__file__).resolve().parent / "eikonal_gradients"
        given = json.loads(subprocess.run([program], check=True, capture_output=True).stdout)
        leaves = {
            name: torch.tensor(values, dtype=torch.float64, requires_grad=True)
            for name, values in (given["weights"] | {"points": given["points"]}).items()
        }
        x = leaves["points"].view(-1, 3)
        values = field(x, leaves, given["scales"], given["entries"])
        (slopes,) = torch.autograd.grad(values.sum(), x, create_graph=True)
        ((slopes.norm(dim=1) - 1).square().sum() / 2).backward()
        (field(x.detach(), leaves, given["scales"], given["entries"]).square().sum() / 2).backward()
        for name, leaf in leaves.items():
            error = (torch.tensor(given["gradients"][name]) - leaf.grad).norm() / leaf.grad.norm()
            print(f"{name}: {error:.1e}")
            self.assertLess(error, 2e-5, name)


if __name__ == "__main__":
    unittest.main()
