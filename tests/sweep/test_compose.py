import pytest
from support.sweeps import finsweep

from finsweep.config.root import Config
from finsweep.sweep.compose import Composer

CHOICES = [
    f"{group}={name}"
    for group, names in sorted(Composer().groups.items())
    for name in sorted(names)
    if group in ("model", "algo", "reward", "data", "eval", "judge", "launch")
]


@pytest.mark.parametrize("choice", CHOICES)
def test_every_shipped_config_loads_and_survives_the_trip_to_a_job(choice):
    [arm] = Composer().arms([choice, *(["data.sources.own.train=a.csv"] if choice == "data=own" else [])])
    assert Config.model_validate_json(arm.config.model_dump_json()) == arm.config


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["algo=gpro"], ["algo 'gpro'", "dpo, dr_grpo, gdpo, grpo"]),
        (["modle=tiny"], ["'modle'", "Did you mean 'model'"]),
        (["reward.alpha5=1"], ["'reward.alpha5'", "reward.alpha1, reward.alpha2"]),
        (["+reward.alpha5=1"], ["'reward.alpha5'"]),
        (["algo=dpo", "algo.lam=0.9"], ["'algo.lam'", "algo.pairs"]),
        (["language=fr"], ["language='fr'", "'matched'"]),
        (["model.tiny.width=3"], ["model.tiny.width=3", "multiple of 16"]),
        (["model=tiny", "data.mix.finq=1"], ["'finq'", "Did you mean 'finqa'"]),
        (["algo=grpo,ppo"], ["Add -m"]),
        (["-m", "out=a,b"], ["out", "one value"]),
        (["-m", "model=tiny", "eval.max_new_tokens=8,16"], ["cannot be compared on ledger", "token budget"]),
        (["-m", "model=tiny", "eval.protocol=finsweep,fin_o1"], ["differ in their grader"]),
        (["-m", "model=tiny", "limit=4,5"], ["differ in their items"]),
        (["algo.name=ppo"], ["algo=NAME"]),
        (["~algo"], ["Valid choices"]),
        (["~model.name.x"], ["do not set"]),
        (["-m", "seed=range(0,0)"], ["no arms"]),
        (["store=null"], ["store=None"]),
        (["seed"], ["'seed'", "key=value"]),
        (["eval.samples=4"], ["eval.temperature"]),
        (["sft.steps=3", "sft.epochs=1"], ["sft.steps or sft.epochs"]),
        (["hydra.sweep.dir=x"], ["out=FOLDER"]),
        (["+sweep=nothing"], ["sweep 'nothing'"]),
        (["model.name=./nowhere"], ["no config.json"]),
        (["model=tiny", "launch.nodes=2"], ["submitit_slurm"]),
        (["model=tiny", "launch.ranks=3"], ["sft.batch=16", "3 ranks"]),
        (["model=tiny", "language=zh"], ["RL data in zh"]),
        (["model=tiny", "reward.extra.mine._target_=no.such"], ["'no.such'"]),
    ],
)
def test_a_mistake_is_named_before_anything_trains(tmp_path, words, said):
    text = finsweep(tmp_path, "train", *words, expect=2).text
    assert all(part in text for part in said), text
    assert not list(tmp_path.glob("store/sft/*"))


def test_values_sweep_as_a_grid_and_a_mix_takes_new_sources():
    arms = Composer().arms(["algo=grpo,dpo", "seed=range(2)", "data.mix.ledger_zh=2", "limit=None"])
    assert [(a.config.algo.name, a.config.seed) for a in arms] == [
        ("grpo", 0),
        ("grpo", 1),
        ("dpo", 0),
        ("dpo", 1),
    ]
    assert arms[0].config.data.mix == {"ledger": 1, "ledger_zh": 2}
    assert arms[0].config.limit is None


def test_an_algorithms_setting_reaches_only_the_arms_that_have_it():
    sft, grpo, ppo = Composer().arms(["algo=sft,grpo,ppo", "algo.steps=3", "algo.lam=0.5"])
    assert (grpo.config.algo.steps, ppo.config.algo.steps, ppo.config.algo.lam) == (3, 3, 0.5)
    assert "algo.steps" not in sft.choices and "algo.lam" not in grpo.choices


def test_a_users_folder_adds_choices_that_build_on_ours(tmp_path):
    (tmp_path / "algo").mkdir()
    (tmp_path / "algo" / "mine.yaml").write_text("defaults: [dapo, _self_]\nclip: 0.5\n")
    [arm] = Composer([tmp_path]).arms(["algo=mine"])
    assert (arm.config.algo.loss, arm.config.algo.clip) == ("dapo", 0.5)


def test_launch_profiles_build_on_each_other():
    launch = Composer().arms(["launch=multi_node"])[0].config.launch
    assert (launch.nodes, launch.ranks, launch.deepspeed["zero_optimization"]["stage"]) == (4, 8, 3)


def test_no_key_can_be_pulled_into_a_config(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "sk-secret")
    text = finsweep(
        tmp_path, "train", "--cfg", "judge=openai", "judge.api_key=${oc.env:MY_API_KEY}", expect=2
    ).text
    assert "judge.api_key_env" in text and "sk-secret" not in text


@pytest.mark.parametrize(("loss", "taken"), [("dapo", ("dapo", "sigmoid")), ("ipo", ("grpo", "ipo"))])
def test_a_loss_goes_to_the_algorithm_that_has_it(loss, taken):
    grpo, dpo, ppo = Composer().arms(["algo=grpo,dpo,ppo", f"algo.loss={loss}", "algo.clip_high=0.3"])
    assert (grpo.config.algo.loss, dpo.config.algo.loss) == taken
    assert not {"algo.loss", "algo.clip_high"} & ppo.choices.keys()
