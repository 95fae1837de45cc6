"""Writes the vectors for the RNN, Transformer, BiLSTM and CNN-LSTM branches, from PyTorch's own layers.

python -m references.branches
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from references.network import dense, save

# What to take of a parameter: its value or its gradient.
Take = Callable[[Tensor], Tensor]


def value(parameter: Tensor) -> Tensor:
    return parameter


def gradient(parameter: Tensor) -> Tensor:
    return parameter.grad


class Recurrent(nn.Module):
    """Like `Transformer`, it takes and returns [batch, steps, channels]."""

    def __init__(self, kind: str, width: int) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(width, width, 3) if kind == "cnn-lstm" else None
        stack = nn.RNN if kind == "rnn" else nn.LSTM
        self.stack = stack(width, width, num_layers=2, batch_first=True, bidirectional=kind == "bilstm")
        self.outputs = 2 * width if kind == "bilstm" else width
        # rangefuse has one bias where PyTorch adds two.
        for name, parameter in self.stack.named_parameters():
            if name.startswith("bias_hh"):
                nn.init.zeros_(parameter).requires_grad_(False)

    def forward(self, x: Tensor) -> Tensor:
        if self.convolution:
            x = self.convolution(functional.pad(x.transpose(1, 2), (2, 0))).relu().transpose(1, 2)
        return self.stack(x)[0]

    def our_tensors(self, take: Take) -> dict[str, Tensor]:
        tensors, prefix = {}, "recurrent"
        if self.convolution:
            prefix = "convolved.1"
            tensors["convolved.0.weight"] = take(self.convolution.weight).permute(2, 1, 0)
            tensors["convolved.0.bias"] = take(self.convolution.bias)
        directions = 2 if self.stack.bidirectional else 1
        for index, (by_input, by_output, bias, _) in enumerate(self.stack.all_weights):
            name = f"{prefix}.layers.{index // directions}.{index % directions}"
            tensors[f"{name}.input.weight"], tensors[f"{name}.input.bias"] = dense(take(by_input)), take(bias)
            tensors[f"{name}.recurrent"] = dense(take(by_output))
        return tensors


class Transformer(nn.Module):
    def __init__(self, width: int, heads: int, feed_forward: int, steps: int) -> None:
        super().__init__()
        layers = (nn.TransformerEncoderLayer(width, heads, feed_forward, 0.0, batch_first=True) for _ in range(2))
        self.layers = nn.Sequential(*layers)
        angles = torch.arange(steps)[:, None] / 1e4 ** (torch.arange(0, width, 2) / width)
        self.positions = torch.stack([angles.sin(), angles.cos()], 2).flatten(1)
        self.outputs = width

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x + self.positions)

    def our_tensors(self, take: Take) -> dict[str, Tensor]:
        tensors: dict[str, Tensor] = {}
        for index, layer in enumerate(self.layers):
            attention = layer.self_attn
            projections = zip(take(attention.in_proj_weight).chunk(3), take(attention.in_proj_bias).chunk(3))
            maps = dict(zip(["attention.query", "attention.key", "attention.value"], projections))
            for name, it in {
                "attention.output": attention.out_proj,
                "up": layer.linear1,
                "down": layer.linear2,
            }.items():
                maps[name] = take(it.weight), take(it.bias)
            parts = {name: (dense(weight), bias) for name, (weight, bias) in maps.items()}
            for name, norm in {"norms.0": layer.norm1, "norms.1": layer.norm2}.items():
                # rangefuse stores a gain less one.
                parts[name] = take(norm.weight) - (1 if take is value else 0), take(norm.bias)
            for name, (weight, bias) in parts.items():
                prefix = f"transformer.layers.{index}.{name}"
                tensors |= {f"{prefix}.weight": weight, f"{prefix}.bias": bias}
        return tensors


def write(name: str, encoder: Recurrent | Transformer, width: int, steps: int) -> None:
    for parameter in encoder.parameters():
        if parameter.requires_grad:
            nn.init.normal_(parameter, std=0.5)
    x = torch.randn(3, steps, width, requires_grad=True)
    y = encoder(x)
    y_gradient = torch.randn_like(y)
    y.backward(y_gradient)
    sequences = {"x": x, "y": y, "gradient.x": x.grad, "gradient.y": y_gradient}
    tensors = encoder.our_tensors(value) | {f"gradient.{key}": it for key, it in encoder.our_tensors(gradient).items()}
    save(name, tensors | {key: sequence.transpose(0, 1) for key, sequence in sequences.items()})


if __name__ == "__main__":
    torch.manual_seed(0)
    for kind in ["rnn", "bilstm", "cnn-lstm"]:
        write(kind, Recurrent(kind, width=6), width=6, steps=5)
    write("transformer", Transformer(width=6, heads=2, feed_forward=10, steps=5), width=6, steps=5)
