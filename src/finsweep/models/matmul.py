"""Route large fp32 matrix products on x86 CPUs through oneDNN.

torch sends them to MKL, which on AMD processors reaches under half of oneDNN's speed. Both compute in fp32.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

_SMALLEST = 128
"""With a thinner right-hand matrix, such as a LoRA factor, oneDNN's set-up costs more than it saves."""

_USUAL_ROWS = 16
_active: list[torch.library.Library] = []


@contextmanager
def fast_cpu_matmul() -> Iterator[None]:
    """Within this block the whole process, backward passes included, uses the faster products."""
    if _active or not _helps():
        yield
        return
    _active.append(_override())
    try:
        yield
    finally:
        _active.pop()._destroy()


def fixed_linear(weight: Tensor, bias: Tensor | None) -> Callable[[Tensor], Tensor]:
    """A linear layer without gradient, for an fp32 `weight` on the CPU that will not change."""
    if not _helps():
        return lambda x: torch.nn.functional.linear(x, weight, bias)
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS)
    return lambda x: torch.ops.mkldnn._linear_pointwise.default(x, packed, bias, "none", [], "")


def _helps() -> bool:
    mkldnn = torch.backends.mkldnn
    amd = hasattr(torch.cpu, "get_capabilities") and "AMD" in torch.cpu.get_capabilities().get("cpu_name", "")
    return amd and torch.backends.mkl.is_available() and mkldnn.is_available() and bool(mkldnn.enabled)


def _suits(a: Tensor, b: Tensor) -> bool:
    shaped = a.ndim == b.ndim == 2 and a.size(0) > 0 and a.size(1) == b.size(0) and min(b.shape) >= _SMALLEST
    return shaped and a.dtype == b.dtype == torch.float32 and (b.is_contiguous() or b.mT.is_contiguous())


def _product(a: Tensor, b: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(a, b.mT, None, "none", [], "")


def _override() -> torch.library.Library:
    usual = {
        name: torch.library.get_kernel(f"aten::{name}", "CPU") for name in ("mm", "mm.out", "addmm", "addmm_")
    }

    def mm(keys: Any, a: Tensor, b: Tensor) -> Tensor:
        return _product(a, b) if _suits(a, b) else usual["mm"].call_boxed(keys, a, b)

    def mm_out(keys: Any, a: Tensor, b: Tensor, *, out: Tensor) -> Tensor:
        if _suits(a, b) and out.shape == (a.size(0), b.size(1)):
            return out.copy_(_product(a, b))
        return usual["mm.out"].call_boxed(keys, a, b, out=out)

    def addmm(keys: Any, bias: Tensor, a: Tensor, b: Tensor, **scales: float) -> Tensor:
        if _suits(a, b) and not scales:
            return _product(a, b).add_(bias)
        return usual["addmm"].call_boxed(keys, bias, a, b, **scales)

    def addmm_(keys: Any, total: Tensor, a: Tensor, b: Tensor, **scales: float) -> Tensor:
        if _suits(a, b) and not scales:
            return total.add_(_product(a, b))
        return usual["addmm_"].call_boxed(keys, total, a, b, **scales)

    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings(action="ignore"):  # torch warns of any replaced kernel.
        for name, kernel in zip(usual, (mm, mm_out, addmm, addmm_), strict=True):
            library.impl(name, kernel, "CPU", with_keyset=True)
    return library
