"""Writes the vectors that rangefuse-nn is tested against: the `xlstm` package's stack and SciPy's B-splines.

Tensors are saved under rangefuse's names and in its layouts: sequences time-major, dense weights [1, in, out], and
block-diagonal maps [member of the input's block, output].
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
import xlstm
from numpy.typing import NDArray
from safetensors.torch import save_file
from scipy.interpolate import BSpline
from scipy.special import expit
from torch import Tensor

VECTORS = Path(__file__).resolve().parents[1] / "crates/rangefuse-nn/tests/nn/vectors"


def official_stack(width: int, heads: int, blocks: int, slstm_at: list[int], steps: int) -> torch.nn.Module:
    config = xlstm.xLSTMBlockStackConfig(
        mlstm_block=xlstm.mLSTMBlockConfig(mlstm=xlstm.mLSTMLayerConfig(num_heads=heads)),
        slstm_block=xlstm.sLSTMBlockConfig(
            slstm=xlstm.sLSTMLayerConfig(backend="vanilla", num_heads=heads, dtype="float32"),
            feedforward=xlstm.FeedForwardConfig(),
        ),
        context_length=steps,
        num_blocks=blocks,
        embedding_dim=width,
        slstm_at=slstm_at,
    )
    return xlstm.xLSTMBlockStack(config)


def dense(weight: Tensor) -> Tensor:
    return weight.T[None]


def block_diagonal(*weights: Tensor) -> Tensor:
    """From one [blocks, out, in] for each map."""
    return torch.stack([weight.flatten(0, 1).T for weight in weights])


def mlstm_tensors(given: Mapping[str, Tensor]) -> dict[str, Tensor]:
    up, up_gate = given["proj_up.weight"].chunk(2)
    return {
        "up": dense(up),
        "up_gate": dense(up_gate),
        "qkv": block_diagonal(*(given[f"{name}_proj.weight"] for name in "qkv")),
        "gates": dense(torch.cat([given[f"mlstm_cell.{name}gate.weight"] for name in "if"])),
        "gate_bias": torch.cat([given[f"mlstm_cell.{name}gate.bias"] for name in "if"]),
        "head_norm": given["mlstm_cell.outnorm.weight"],
        "skip": given["learnable_skip"],
        "down": dense(given["proj_down.weight"]),
    }


def slstm_tensors(given: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {
        # The package's `fgate` feeds the input gate, and its `igate` the forget gate.
        "gates": block_diagonal(*(given[f"{name}gate.weight"] for name in "fizo")),
        "recurrent": block_diagonal(*given["slstm_cell._recurrent_kernel_"].chunk(4, dim=1)),
        "gate_bias": given["slstm_cell._bias_"],
        "head_norm": given["group_norm.weight"],
        "feed_forward_norm": given["ffn_norm.weight"],
        "up": dense(given["ffn.proj_up.weight"]),
        "down": dense(given["ffn.proj_down.weight"]),
    }


def stack_tensors(official: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Parameters, or their gradients, from the package's names and layouts to ours."""
    tensors = {"norm": official["post_blocks_norm.weight"]}
    for index in range(sum(name.endswith("xlstm_norm.weight") for name in official)):
        prefix = f"blocks.{index}."
        given = {
            name.removeprefix(prefix).removeprefix("xlstm."): tensor
            for name, tensor in official.items()
            if name.startswith(prefix)
        }
        kind, block = ("mlstm", mlstm_tensors(given)) if "learnable_skip" in given else ("slstm", slstm_tensors(given))
        block["norm"] = given["xlstm_norm.weight"]
        block["conv.weight"] = given["conv1d.conv.weight"][:, 0].T
        block["conv.bias"] = given["conv1d.conv.bias"]
        tensors |= {f"{prefix}{kind}.{name}": tensor for name, tensor in block.items()}
    return tensors


def save(name: str, tensors: Mapping[str, Tensor]) -> None:
    copies = {key: tensor.detach().float().contiguous().clone() for key, tensor in tensors.items()}
    save_file(copies, VECTORS / f"{name}.safetensors")


def write_stack(width: int, heads: int, slstm_at: list[int], steps: int) -> None:
    stack = official_stack(width, heads, 2, slstm_at, steps)
    # Many parameters start at zero, which would hide a wrong layout.
    for parameter in stack.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    x = torch.randn(3, steps, width, requires_grad=True)
    y = stack(x)
    y_gradient = torch.randn_like(y) / steps
    y.backward(y_gradient)
    parameters = dict(stack.named_parameters())
    gradients = stack_tensors({name: parameter.grad for name, parameter in parameters.items()})
    sequences = {"x": x, "y": y, "gradient.x": x.grad, "gradient.y": y_gradient}
    tensors = stack_tensors(parameters) | {f"gradient.{name}": gradient for name, gradient in gradients.items()}
    save(f"xlstm_{width}", tensors | {name: sequence.transpose(0, 1) for name, sequence in sequences.items()})


def write_kan(inputs: int = 3, outputs: int = 2, grid: int = 5) -> None:
    random = np.random.default_rng(0)
    knots = -1 + np.arange(-3, grid + 4) * 2 / grid
    # Every knot, and points between them and beyond the outermost.
    x = np.concatenate([knots, random.uniform(-2.6, 2.6, 40 * inputs - len(knots))]).reshape(-1, inputs)
    base, scaler = random.normal(size=(2, outputs, inputs))
    spline = random.normal(size=(outputs, grid + 3, inputs))
    bells = [BSpline.basis_element(knots[first : first + 5], extrapolate=False) for first in range(grid + 3)]

    def layer(silu: NDArray[np.float64], order: int) -> NDArray[np.float64]:
        basis = np.nan_to_num([bell(x, nu=order) for bell in bells])
        return np.einsum("ni,oi->nio", silu, base) + np.einsum("cni,oci,oi->nio", basis, spline, scaler)

    y = np.sum(layer(x * expit(x), 0), axis=1)
    slopes = np.sum(layer(expit(x) * (1 + x * expit(-x)), 1), axis=2)
    arrays = {"base": base, "spline": spline, "scaler": scaler, "x": x[None], "y": y[None], "gradient.x": slopes[None]}
    save("kan", {name: torch.from_numpy(array) for name, array in arrays.items()})


if __name__ == "__main__":
    torch.manual_seed(0)
    write_stack(width=16, heads=4, slstm_at=[1], steps=7)
    write_stack(width=12, heads=2, slstm_at=[0], steps=20)
    write_kan()
