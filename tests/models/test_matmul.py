import pytest
import torch

from finsweep.models import matmul

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")


def products():
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(130, 140), torch.randn(2, 70, 130, requires_grad=True)
    layer(x).square().mean().backward()
    a, b, total = torch.randn(5, 130), torch.randn(130, 300), torch.ones(5, 300)
    return [
        *(x.grad, layer.weight.grad, a @ b[:, :200], a @ b[:, :4], a[:0] @ b, a.double() @ b.double()),
        torch.mm(a, b, out=torch.empty(5, 400)[:, :300]),
        torch.addmm(total, a, b, beta=0.5, alpha=2),
        total.addmm_(a, b),
    ]


def test_products_and_gradients_are_the_same_and_torch_is_left_as_found(monkeypatch):
    calls, product = [], matmul._product
    monkeypatch.setattr(matmul, "_helps", lambda: True)
    monkeypatch.setattr(matmul, "_product", lambda a, b: calls.append(1) or product(a, b))
    with matmul.fast_cpu_matmul(), matmul.fast_cpu_matmul():
        ours = products()
    torch.testing.assert_close(ours, products(), atol=1e-4, rtol=1e-5)
    assert len(calls) == 5
