"""Times `direct` beside the same network in PyTorch and ONNX Runtime, on one thread, taking turns. Linux only.

Run `python -m benchmarks.network` in the repository's root. All get the same weights and inputs, and must give the same
answer. Each peer is tried with the residual blocks' three kernels apart and merged. Arguments such as `infer` or
`train bilstm` pick cases.
"""

import io
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import onnxruntime
import torch
from safetensors.torch import save_file
from torch import Tensor

from benchmarks.torch_direct import INPUT_WIDTHS, STEPS, Direct, ResidualBlock, our_tensors

ROUNDS = 9
# The job, the variant, the batch, and how often the job is done in a row.
CASES = [
    ("train", "xlstm", 64, 3),
    ("train", "xlstm", 32, 3),
    ("infer", "xlstm", 1, 40),
    ("infer", "xlstm", 256, 3),
    ("step", "xlstm", 8, 2000),
    *(("train", variant, 64, 2) for variant in ["rnn", "transformer", "bilstm", "cnn-lstm"]),
]


@dataclass
class Runner:
    """`run` does the job a number of times and returns the first result."""

    run: Callable[[int], float]
    cpu_seconds: Callable[[], float] = time.process_time

    def milliseconds(self, repeats: int) -> float:
        self.run(1)  # The last runner has emptied the caches.
        before = self.cpu_seconds()
        self.run(repeats)
        return (self.cpu_seconds() - before) * 1e3 / repeats


def in_process(job: Callable[[], float]) -> Runner:
    def run(repeats: int) -> float:
        results = [job() for _ in range(repeats)]
        return results[0]

    return Runner(run)


def ours(process: "subprocess.Popen[str]") -> Runner:
    def run(repeats: int) -> float:
        assert process.stdin and process.stdout
        print(repeats, file=process.stdin, flush=True)
        return float(process.stdout.readline())

    def cpu_seconds() -> float:
        time.sleep(0.01)  # The kernel's count is exact once the process sleeps.
        return int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9

    return Runner(run, cpu_seconds)


def peak_megabytes(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


def seeded_network(variant: str, merged: bool) -> Direct:
    torch.manual_seed(0)
    return Direct(variant, merged)


def torch_training(network: Direct, features: Tensor, positions: Tensor) -> Runner:
    adam = torch.optim.Adam(network.parameters(), lr=1e-4, betas=(0.9, 0.99), fused=True)

    def step() -> float:
        adam.zero_grad()
        loss = torch.nn.functional.mse_loss(network(features), positions)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        adam.step()
        return 2 * float(loss.detach())

    return in_process(step)


def torch_inference(network: Direct, features: Tensor) -> Runner:
    return in_process(torch.inference_mode()(lambda: float(network(features)[0, 0])))


def onnx_inference(network: Direct, features: Tensor) -> Runner:
    exported = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, (features,), exported, input_names=["features"], dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(exported.getvalue(), options)
    inputs = {"features": features.numpy()}
    return in_process(lambda: float(session.run(None, inputs)[0][0, 0]))


def peers(job: str, variant: str, features: Tensor, positions: Tensor) -> dict[str, Runner]:
    runners = {}
    for merged, note in [(False, ""), (True, ", merged")]:
        if job == "train":
            runners[f"PyTorch{note}"] = torch_training(seeded_network(variant, merged), features, positions)
        elif job == "infer":
            network = seeded_network(variant, merged).eval()
            for block in [module for module in network.modules() if merged and isinstance(module, ResidualBlock)]:
                block.fold()
            runners[f"PyTorch{note}"] = torch_inference(network, features)
            runners[f"ONNX Runtime{note}"] = onnx_inference(network, features)
    return runners


def compare(runners: dict[str, Runner], repeats: int) -> None:
    # In training the third loss is compared, which depends on the gradients and the optimiser. Adam magnifies the
    # rounding of gradients near zero, so that even PyTorch's two forms differ by up to 0.001.
    results = {name: [runner.run(1) for _ in range(3)][-1] for name, runner in runners.items()}
    assert max(results.values()) - min(results.values()) < 3e-3, results
    rounds = [{name: runner.milliseconds(repeats) for name, runner in runners.items()} for _ in range(ROUNDS)]
    medians = {name: statistics.median(times[name] for times in rounds) for name in runners}
    for name, median in medians.items():
        print(f"  {name:22}{median:9.3f} ms  {median / medians['rangefuse']:5.1f} x  result {results[name]:.6f}")


def build() -> str:
    command = "cargo build --release --workspace --bench network --message-format json-render-diagnostics"
    lines = subprocess.run(command.split(), check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    return next(it["executable"] for it in map(json.loads, lines) if it.get("target", {}).get("kind") == ["bench"])


def main() -> None:
    binary = build()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    for job, variant, batch, repeats in [case for case in CASES if set(sys.argv[1:]) <= set(case)]:
        print(f"{job}, {variant}, batch {batch}")
        tensors = our_tensors(seeded_network(variant, merged=False))
        features, positions = torch.randn(batch, STEPS, sum(INPUT_WIDTHS)), torch.randn(batch, 2)
        tensors |= {"features": features, "positions": positions}
        with tempfile.NamedTemporaryFile() as file:
            save_file({name: tensor.detach().contiguous().clone() for name, tensor in tensors.items()}, file.name)
            command = [binary, job, variant, str(batch), file.name]
            environment = {**os.environ, "RAYON_NUM_THREADS": "1"}
            with subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
            ) as process:
                compare({"rangefuse": ours(process)} | peers(job, variant, features, positions), repeats)
                print(f"  rangefuse peaked at {peak_megabytes(process.pid):.0f} MB", flush=True)


if __name__ == "__main__":
    main()
