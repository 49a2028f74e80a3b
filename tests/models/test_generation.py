import pytest
import torch
import transformers
from peft import LoraConfig, get_peft_model
from support.decoders import ARCHITECTURES, DEVICES, STOP, count_tokens, decoder, tokens

from finsweep.config.sampling import Sampling
from finsweep.errors import UserError
from finsweep.models import generation
from finsweep.models.generation import Sampler, batching, complete, generate, shared

HEADER = tokens(16, 0)
DOCUMENTS = [HEADER + tokens(size, size) for size in (90, 60)]
QUESTIONS = [document + tokens(size, size) for size in (3, 8, 5) for document in DOCUMENTS]
PROMPTS = [*QUESTIONS, DOCUMENTS[0], QUESTIONS[1], HEADER + tokens(40, 4), [5]]
STOPS = [STOP, 7, 9]


def answers(model, prompts=PROMPTS, seed=0, **settings):
    done = dict(generate(model, prompts, Sampling(max_new_tokens=12, **settings), stop_ids=STOPS, seed=seed))
    return [done[index] for index in range(len(prompts))]


def greedy(model, prompt):
    ids = torch.tensor([prompt], device=model.device)
    settings = {"max_new_tokens": 12, "eos_token_id": STOPS, "do_sample": False}
    return model.generate(input_ids=ids, **settings)[0, len(prompt) :].tolist()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("lora", [False, True])
def test_greedy_tokens_equal_those_of_transformers(architecture, lora, device):
    model = decoder(architecture, lora=lora, device=device)
    ours = answers(model)
    assert ours == [[greedy(model, prompt)] for prompt in PROMPTS]
    assert len({len(answer[0]) for answer in ours}) > 1
    assert model.training


@pytest.mark.parametrize("options", [{}, {"use_dora": True}, {"use_rslora": True}, {"lora_bias": True}])
def test_each_kind_of_lora_is_honoured_also_when_disabled_and_left_unchanged(options):
    adapter = LoraConfig(r=4, target_modules=["q_proj", "v_proj"], init_lora_weights=False, **options)
    model = get_peft_model(decoder("qwen2"), adapter)
    before = {name: weight.clone() for name, weight in model.state_dict().items()}
    assert answers(model, QUESTIONS[:2]) == [[greedy(model, prompt)] for prompt in QUESTIONS[:2]]
    with model.disable_adapter():
        assert answers(model) == answers(decoder("qwen2"))
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)
    assert not any("forward" in vars(module) for module in model.modules())


def test_another_architecture_says_so_and_gives_its_own_greedy_tokens():
    model = decoder("mistral", sliding_window=16)
    with pytest.warns(UserWarning, match="not shared"):
        assert answers(model) == [[greedy(model, prompt)] for prompt in PROMPTS]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("autocast", [False, True])
def test_bf16_mostly_agrees_on_the_first_tokens(autocast, device):
    model = decoder(device=device)
    exact = answers(model)
    with torch.autocast(device, torch.bfloat16, enabled=autocast):
        rounded = answers(model if autocast else model.bfloat16())
    assert sum(a[0][:3] == b[0][:3] for a, b in zip(exact, rounded, strict=True)) >= 7


def test_a_document_is_read_once_and_a_finished_sequence_no_further():
    model = decoder()
    counts = count_tokens(model)
    samples = [sample for answer in answers(model, QUESTIONS, temperature=1, samples=4) for sample in answer]
    assert counts[0] == 16 + 90 + 60 + 2 * (3 + 8 + 5)
    assert sum(counts[1:]) == sum(len(sample) - 1 for sample in samples) < 11 * len(samples)


@pytest.mark.parametrize("budget", [1, 130, 400])
def test_samples_do_not_depend_on_batching(monkeypatch, budget):
    model = decoder()
    together = answers(model, temperature=1, top_p=0.9, samples=3)
    monkeypatch.setattr(generation, "cache_budget", lambda model: budget)
    monkeypatch.setattr(shared, "PREFILL_TOKENS", 50)
    assert answers(model, PROMPTS[:2:-1], temperature=1, top_p=0.9, samples=3) == together[:2:-1]


def test_samples_vary_with_seed_and_number():
    first, second = (answers(decoder(), QUESTIONS[:1], seed, temperature=1, samples=3)[0] for seed in (0, 1))
    assert len({tuple(sample) for sample in first + second}) == 6


@pytest.mark.filterwarnings("ignore:Prompts are not shared")
@pytest.mark.parametrize("architecture", ["llama", "mistral"])
def test_the_models_own_generation_config_changes_nothing(architecture):
    model = decoder(architecture)
    expected = answers(decoder(), temperature=1, samples=2)  # Without a window, the two compute the same.
    model.generation_config.update(do_sample=True, top_k=1, repetition_penalty=5.0, suppress_tokens=[3, 4, 5])
    assert answers(model, temperature=1, samples=2) == expected
    assert model.generation_config.top_k == 1


def test_batches_stay_within_their_budget_and_hold_each_row_once():
    prompts = [tuple(tokens(50 + 7 * (n % 90), n % 90) + tokens(n % 13, n)) for n in range(900)] * 2
    dealt = list(batching.batches(batching.families(prompts), 100, 8000))
    assert sorted(row for batch in dealt for family in batch for row in family.rows) == list(range(1800))
    for batch in dealt:
        rows = sum(len(family.rows) for family in batch)
        assert len(batch) * max(f.shared for f in batch) + rows * (max(f.rest for f in batch) + 100) <= 8000
    assert sum(map(len, dealt)) == 90


@pytest.mark.parametrize("scale", [1, 8])
@pytest.mark.parametrize("filters", [{"top_k": 5}, {"top_p": 0.8}, {"top_k": 50, "top_p": 0.7, "min_p": 0.2}])
def test_filters_keep_the_tokens_that_transformers_keeps(filters, scale):
    logits = scale * torch.randn(6, 1000, generator=torch.Generator().manual_seed(0))
    kept = Sampler(1, (), 1.0, **filters).filter(logits.softmax(-1)) > 0
    warpers = {"top_k": "TopKLogitsWarper", "top_p": "TopPLogitsWarper", "min_p": "MinPLogitsWarper"}
    for name, value in filters.items():
        logits = getattr(transformers, warpers[name])(value)(None, logits)
    assert torch.equal(kept, logits.isfinite())


def test_draws_follow_the_tempered_distribution():
    logits = torch.tensor([0.0, 1.0, -torch.inf, 0.5, 2.0, -1.0, 1.5])
    sampler = Sampler(20_000, (), temperature=2.0)
    drawn = sampler.choose(logits.expand(20_000, -1), 0, sampler.noise([0])[0])
    torch.testing.assert_close(drawn.bincount() / 20_000, (logits / 2).softmax(0), atol=0.01, rtol=0)
    assert 2 not in drawn


def test_an_empty_prompt_is_refused_and_no_prompts_give_nothing():
    assert answers(decoder(), []) == []
    with pytest.raises(UserError, match="no tokens"):
        answers(decoder(), [[3], []])


def test_a_greedy_loop_is_finished_in_one_pass_with_the_same_tokens(monkeypatch):
    model, sampler = decoder(), Sampler(max_new_tokens=400, stop_ids=())
    for layer in model.model.layers:  # Each token then depends only on the last, so every sequence loops.
        layer.self_attn.o_proj.weight.data.zero_()
    asked, passes = [tokens(20, seed) for seed in range(4)], count_tokens(model)
    quick, few = dict(complete(model, asked, [0] * 4, sampler)), len(passes)
    monkeypatch.setattr("finsweep.models.generation.loops.MOST_LIVE", 0)
    assert quick == dict(complete(model, asked, [0] * 4, sampler)) and few < 150


def test_a_wrong_guess_at_a_loop_changes_nothing(monkeypatch):
    model, sampler, asked = decoder(), Sampler(max_new_tokens=60, stop_ids=()), [tokens(20, 0)]
    expected = dict(complete(model, asked, [0], sampler))

    def nearly(_, written, most):
        return [*expected[0][len(written) : -1], (expected[0][-1] + 1) % 48]

    monkeypatch.setattr("finsweep.models.generation.loops.guess", nearly)
    assert dict(complete(model, asked, [0], sampler)) == expected
