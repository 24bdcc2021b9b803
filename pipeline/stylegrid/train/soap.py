"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each weight's gradient covariances.

Its products take the precision that the gradients were computed in. In float32 they would be a
third of a step of the papers' decoders.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM, MEMORY = 0.95, 0.99
REFRESH_EVERY = 10


def _rotated(values: Tensor, bases: list[Tensor]) -> Tensor:
    # Each product consumes the first axis and appends it last, so all come back in order.
    shape = values.shape
    for basis in bases:
        values = values.to(basis.dtype).reshape(len(basis), -1).T @ basis
    return values.view(shape).float()


class Soap(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[Tensor], lr: float, dtype: torch.dtype) -> None:
        super().__init__(parameters, {"lr": lr})
        self.dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                gradient = weight.grad.flatten(2) if weight.dim() > 2 else weight.grad
                direction = self._direction(self.state[weight], gradient.contiguous())
                weight.sub_(direction.reshape(weight.shape), alpha=group["lr"])

    def _direction(self, state: dict[str, Any], gradient: Tensor) -> Tensor:
        axes = range(gradient.dim()) if gradient.dim() > 1 else range(0)
        if not state:
            state.update(step=torch.tensor(0.0))
            state.update(mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
            for axis in axes:
                identity = torch.eye(gradient.shape[axis], device=gradient.device)
                state.update({f"covariance{axis}": 0 * identity, f"basis{axis}": identity})
        step = int(state["step"].add_(1))
        bases = [state[f"basis{axis}"].to(self.dtype) for axis in axes]
        state["mean"].lerp_(gradient, 1 - MOMENTUM)
        state["square"].lerp_(_rotated(gradient, bases).square(), 1 - MEMORY)
        spread = (state["square"] / (1 - MEMORY**step)).sqrt() + 1e-12
        scaled = _rotated(state["mean"], bases) / (1 - MOMENTUM**step) / spread
        direction = _rotated(scaled.clamp_(-3, 3), [basis.T for basis in bases])

        for axis in axes:
            rows = gradient.to(self.dtype).movedim(axis, 0).flatten(1)
            covariance = state[f"covariance{axis}"].lerp_((rows @ rows.T).float(), 1 - MEMORY)
            if step % REFRESH_EVERY == 1:
                # One power iteration from the old basis keeps `square` meaningful in the new one.
                pushed = covariance @ (basis := state[f"basis{axis}"])
                order = (basis * pushed).sum(0).argsort(descending=True)
                state["square"] = state["square"].index_select(axis, order)
                state[f"basis{axis}"] = torch.linalg.qr(pushed[:, order]).Q
        return direction
