import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from peft import PrefixTuningConfig, get_peft_model
from support.decoders import ARCHITECTURES, DEVICES, count_tokens, decoder, gradient, relative_error, tokens
from trl.trainer.utils import add_fused_lm_head, pad

from finsweep.models.sharing import alongside, attention, can_share, share_scoring, without_adapter_wrapper
from finsweep.models.sharing.tree import PrefixTree

HEADER = tokens(20, 0)
PROMPTS = [HEADER + tokens(45, 1), HEADER + tokens(30, 2), tokens(3, 3)]
WIDTH = 12


def batch(device="cpu"):
    """Three interleaved groups, padded on both sides, with a repeated and an empty completion."""
    prompts = PROMPTS * 3
    completions = [tokens(size, size) for size in (12, 1, 5, 7, 0, 9, 12, 4, 2)]

    def padded(convert):
        sides = (prompts, "left"), (completions, "right")
        parts = [
            pad([convert(torch.tensor(r, dtype=torch.long)) for r in rows], 0, side) for rows, side in sides
        ]
        return torch.cat(parts, dim=1).to(device)

    return padded(torch.clone), padded(torch.ones_like)


def score(model, ids, mask, width, share):
    """The log-probabilities of the last `width` tokens, and the states that predict them."""
    add_fused_lm_head(model)
    if share:
        share_scoring(model)
    labels = ids.masked_fill(mask == 0, -100)
    labels[:, :-width] = -100
    backbone = without_adapter_wrapper(model).base_model
    states = {}

    def remember(module, args, output):
        states["last"] = output.last_hidden_state

    with (
        backbone.register_forward_hook(remember),
        alongside(model, lambda **_: states["last"], width) as seen,
    ):
        output = model(input_ids=ids, attention_mask=mask, labels=labels, fused_lm_head=True)
    return output.log_probs[:, -width:], seen[0] * mask[:, -width:, None]


def states_and_gradient(model, share, device="cpu"):
    model.zero_grad()
    log_probs, states = score(model, *batch(device), WIDTH, share)
    (log_probs.sum() + states.float().sin().sum()).backward()
    return states.detach().float(), gradient(model)


@settings(deadline=None, max_examples=60)
@given(
    st.lists(
        st.lists(st.sampled_from([(1,), (2,), (3,) * 20]), min_size=1, max_size=6), min_size=1, max_size=9
    )
)
def test_each_token_of_a_tree_sees_exactly_its_own_row(runs):
    rows = [[token for run in row for token in run] for row in runs]
    tree = PrefixTree(rows)
    sees = torch.zeros(len(tree.tokens), len(tree.tokens), dtype=torch.bool)
    for node in tree.nodes:
        sees[node.own, node.own] = torch.ones_like(sees[node.own, node.own]).tril()
        sees[node.descendants, node.own] = True
    for number, row in enumerate(rows):
        path = tree.path(number).tolist()
        assert [(tree.positions[at], tree.tokens[at]) for at in path] == list(enumerate(row))
        assert all(sees[at].nonzero()[:, 0].tolist() == path[: depth + 1] for depth, at in enumerate(path))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("reentrant", [None, False, True])
def test_shared_states_and_gradients_equal_plain_ones(architecture, reentrant, device):
    model = decoder(architecture, device=device)
    plain = states_and_gradient(model, False, device)
    if reentrant is not None:
        model.gradient_checkpointing_enable({"use_reentrant": reentrant})
    counts = count_tokens(model)
    for ours, theirs in zip(states_and_gradient(model, True, device), plain, strict=True):
        assert relative_error(ours, theirs) < 1e-4
    assert counts[0] <= sum(map(len, PROMPTS)) + 52
    assert relative_error(states_and_gradient(model, False, device)[0], plain[0]) < 1e-6


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("autocast", [False, True])
def test_sharing_in_bf16_is_as_close_to_fp32_as_the_plain_pass(autocast, device):
    model = decoder("qwen3", device=device)
    exact = states_and_gradient(model, False, device)[1]
    model = model if autocast else model.bfloat16()
    with torch.autocast(device, torch.bfloat16, enabled=autocast):
        ours, plain = (states_and_gradient(model, share, device)[1].float() for share in (True, False))
    assert relative_error(ours, exact) < 1.5 * relative_error(plain, exact)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 2e-2)])
def test_the_attention_for_gpus_equals_the_one_for_cpus(dtype, tolerance):
    tree = PrefixTree([prompt + tokens(9, seed) for prompt in PROMPTS for seed in range(3)])
    inputs = [
        torch.randn(1, heads, len(tree.tokens), 8, dtype=dtype, requires_grad=True) for heads in (4, 2, 2)
    ]
    results = []
    for attend in (attention.attend_by_paths, attention.attend_tree):
        output = attend(tree.nodes, *inputs, 0.3)
        results.append([output, *torch.autograd.grad(output.square().sum(), inputs)])
    query, key, value = (x.detach()[:, :2] for x in inputs)
    bias = torch.zeros(1, 1, 1, key.size(2), dtype=dtype).index_fill(3, torch.arange(5), -torch.inf)
    results[0] += attention.attend_part_by_products(query, key, value, bias, 0.3)
    results[1] += attention.attend_part(query, key, value, bias, 0.3)
    assert all(relative_error(a.float(), b.float()) < tolerance for a, b in zip(*results, strict=True))


def test_no_saved_tensor_grows_with_the_square_of_the_row():
    ids = torch.tensor([tokens(1000, 0) + tokens(500, seed) for seed in (1, 2)])
    sizes = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: sizes.append(x.numel()) or x, lambda x: x):
        score(decoder(), ids, torch.ones_like(ids), 500, share=True)
    assert max(sizes) <= 2000 * 48


@pytest.mark.parametrize("hole", [False, True])
def test_scoring_equals_trls_with_candidate_sets_and_masks_with_holes(hole):
    model = decoder()
    add_fused_lm_head(model, temperature=0.7, outputs=("log_probs", "entropy"))
    ids, mask = batch()
    mask[0, 30] = not hole
    labels = ids.masked_fill(mask == 0, -100)
    labels[:, :-WIDTH] = -100
    support = torch.stack([ids, (ids + 1) % 48, torch.full_like(ids, -1)], dim=-1)
    inputs = {"input_ids": ids, "attention_mask": mask, "labels": labels, "support_ids": support}
    inputs["num_items_in_batch"] = 70
    theirs = model(**inputs, fused_lm_head=True)
    share_scoring(model)
    counts = count_tokens(model)
    torch.testing.assert_close(dict(model(**inputs, fused_lm_head=True)), dict(theirs), atol=1e-4, rtol=1e-4)
    assert (counts == [ids.numel()]) == hole


def test_a_batch_with_nothing_to_score_gives_every_weight_a_zero_gradient():
    model = decoder()
    add_fused_lm_head(model)
    share_scoring(model)
    ids, mask = batch()
    counts = count_tokens(model)
    output = model(input_ids=ids, attention_mask=mask, labels=torch.full_like(ids, -100), fused_lm_head=True)
    output.log_probs.sum().backward()
    assert counts == [1]
    assert not gradient(model).any()


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda: decoder("mistral"), "architecture is mistral"),
        (lambda: decoder("qwen2", use_sliding_window=True, max_window_layers=1), "sliding-window"),
        (lambda: decoder(rope_parameters={"rope_type": "dynamic", "factor": 2.0}), "rotary"),
        (lambda: decoder(attention_dropout=0.1), "dropout"),
        (lambda: get_peft_model(decoder(), PrefixTuningConfig("CAUSAL_LM", num_virtual_tokens=2)), "adapter"),
    ],
)
def test_a_model_for_which_sharing_is_not_exact_says_so(build, reason):
    with pytest.warns(UserWarning, match=reason):
        assert not can_share(build())
