"""Calls an algorithm's functions, and refuses a result that could not be trained on."""

import torch
from torch import Tensor

from finsweep.errors import UserError
from finsweep.trainers.records import PlugIn, Responses, Rollouts, Tokens


def advantages(function: PlugIn, rollouts: Rollouts) -> Tensor:
    """One for each rollout or for each token. Those of ungraded rollouts and of padding are 0."""
    graded, mask = ~rollouts.rewards.isnan(), rollouts.mask.bool()
    shapes = {"(problems, samples)": graded.shape, "(problems, samples, tokens)": mask.shape}
    found = _shaped(function, function(rollouts), shapes).detach().float()
    found = found.where(graded if found.ndim == 2 else graded[..., None] & mask, 0.0)
    hint = " A group may have equal rewards, or only one that is graded; an ungraded reward is NaN."
    return _finite(function, found, "an advantage", hint)


def token_losses(function: PlugIn, tokens: Tokens) -> tuple[Tensor, Tensor]:
    """The loss of each token, and its gradient by the token's log-probability."""
    mask = tokens.mask.bool()
    losses = _shaped(function, function(tokens), {"(rollouts, tokens)": mask.shape}).where(mask, 0.0)
    return losses, _gradient(function, losses, tokens.new, mask)


def response_losses(function: PlugIn, responses: Responses) -> Tensor:
    losses = _shaped(function, function(responses), {"(responses,)": responses.new.shape})
    _gradient(function, losses, responses.new, torch.ones_like(responses.right))
    return losses


def _shaped(function: PlugIn, found: object, shapes: dict[str, torch.Size]) -> Tensor:
    if isinstance(found, Tensor) and found.shape in shapes.values():
        return found
    given = f"shape {tuple(found.shape)}" if isinstance(found, Tensor) else type(found).__name__
    wanted = " or ".join(f"{name} = {tuple(shape)}" for name, shape in shapes.items())
    raise UserError(f"{function.name} returned {given}, and must return a tensor of shape {wanted}.")


def _finite(function: PlugIn, values: Tensor, what: str, hint: str = "") -> Tensor:
    if not values.isfinite().all():
        raise UserError(
            f"{function.name} gave {what} that is not finite ({values[~values.isfinite()][0]}).{hint}"
        )
    return values


def _gradient(function: PlugIn, losses: Tensor, new: Tensor, mask: Tensor) -> Tensor:
    if not new.isfinite().all():
        raise UserError(
            "Training diverged: the model's log-probabilities are not finite. Lower the learning rate."
        )
    _finite(function, losses.detach(), "a loss")
    if not losses.requires_grad:
        raise UserError(f"{function.name} gave a loss that has no gradient. Compute it from `new`, in torch.")
    (gradient,) = torch.autograd.grad(losses.sum(), new, retain_graph=True, materialize_grads=True)
    return _finite(function, gradient.where(mask, 0.0), "a gradient")


def try_advantage(function: PlugIn, shape: tuple[int, int], weights: dict[str, float], longest: int) -> None:
    """Call it on made-up rollouts, so that a mistake shows before anything is trained."""
    generator = torch.Generator().manual_seed(0)
    parts = {name: (torch.arange(shape[0] * shape[1]).view(shape) % 2).float() for name in weights}
    lengths = torch.randint(1, min(longest, 64) + 1, shape, generator=generator).float()
    mask = (torch.arange(int(lengths.max())) < lengths[..., None]).float()
    rewards = torch.stack([weights[name] * part for name, part in parts.items()]).sum(dim=0)
    log_ratio = 0.1 * mask if function.applies_kl else None
    advantages(
        function, Rollouts(rewards, parts, weights, lengths, lengths == longest, longest, mask, log_ratio)
    )


def try_objective(function: PlugIn, has_reference: bool) -> None:
    """Call it on made-up tokens."""
    new, old, reference, entropy = torch.rand((4, 3, 5), generator=torch.Generator().manual_seed(0)).unbind()
    advantage, mask = torch.tensor([[1.0], [-1.0], [0.5]]).expand(3, 5), torch.ones(3, 5).tril(2)
    new, entropy = (-new).requires_grad_(), entropy.clone().requires_grad_()
    token_losses(function, Tokens(new, -old, -reference if has_reference else None, entropy, advantage, mask))
