"""A WGSL kernel as a torch.autograd.Function: the gated activation silu(gate) * value.

The kernels work on PyTorch's own tensors, in the order of its current stream.
"""

from __future__ import annotations

import functools
from typing import Any

import torch

import kernlet as kl

SOURCE = """
@group(0) @binding(0) var<storage, read> gate: array<f32>;
@group(0) @binding(1) var<storage, read> value: array<f32>;
@group(0) @binding(2) var<storage, read_write> result: array<f32>;
@group(0) @binding(3) var<storage, read> result_grad: array<f32>;
@group(0) @binding(4) var<storage, read_write> gate_grad: array<f32>;
@group(0) @binding(5) var<storage, read_write> value_grad: array<f32>;

fn sigmoid(x: f32) -> f32 { return 1 / (1 + exp(-x)); }

@compute @workgroup_size(256)
fn forward(@builtin(global_invocation_id) id: vec3u) {
    let g = gate[id.x];
    result[id.x] = g * sigmoid(g) * value[id.x];
}

@compute @workgroup_size(256)
fn backward(@builtin(global_invocation_id) id: vec3u) {
    let g = gate[id.x];
    let s = sigmoid(g);
    gate_grad[id.x] = result_grad[id.x] * value[id.x] * s * (1 + g * (1 - s));
    value_grad[id.x] = result_grad[id.x] * g * s;
}
"""


@functools.cache
def compiled(entry: str, where: torch.device) -> kl.Kernel:
    return kl.Device(str(where)).kernel(SOURCE, entry)


def launch(entry: str, **tensors: torch.Tensor) -> None:
    gate = tensors["gate"]
    # Autograd cannot see what a kernel does, so PyTorch shares only detached tensors.
    detached: dict[str, Any] = {name: tensor.detach() for name, tensor in tensors.items()}
    compiled(entry, gate.device)(**detached, threads=gate.numel())


class SwiGLU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gate: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
        if gate.shape != value.shape:
            raise ValueError(f"gate is {tuple(gate.shape)}, but value is {tuple(value.shape)}")
        gate, value = gate.contiguous(), value.contiguous()
        result = torch.empty_like(gate)
        launch("forward", gate=gate, value=value, result=result)
        ctx.save_for_backward(gate, value)
        return result

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, result_grad: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        gate, value = ctx.saved_tensors
        gate_grad, value_grad = torch.empty_like(gate), torch.empty_like(value)
        launch(
            "backward",
            gate=gate,
            value=value,
            result_grad=result_grad.contiguous(),
            gate_grad=gate_grad,
            value_grad=value_grad,
        )
        return gate_grad, value_grad


def main() -> None:
    where = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
    inputs = [torch.randn(512, 1000, device=where, requires_grad=True) for _ in range(2)]
    ours = SwiGLU.apply(*inputs)
    theirs = torch.nn.functional.silu(inputs[0]) * inputs[1]
    torch.testing.assert_close(ours, theirs)

    weights = torch.randn_like(ours)
    torch.testing.assert_close(
        torch.autograd.grad(ours, inputs, weights), torch.autograd.grad(theirs, inputs, weights)
    )
    print(f"On {where}, the values and both gradients match PyTorch's.")


if __name__ == "__main__":
    main()
