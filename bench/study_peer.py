"""The peer of `study.py`: SFT, GRPO, DPO and scoring with stock TRL, at its fastest settings on a CPU."""

import json
import sys
from pathlib import Path

import torch
import trl
from datasets import Dataset
from peft import LoraConfig
from transformers import AutoModelForCausalLM, AutoTokenizer

from finsweep import grade
from finsweep.prompts import well_formed

given = json.loads(Path(sys.argv[1]).read_text())
tokenizer = AutoTokenizer.from_pretrained(given["model"], padding_side="left")


def load(folder):
    return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


def generate(model, chats, **settings):
    batch = tokenizer.apply_chat_template(
        chats, add_generation_prompt=True, padding=True, return_tensors="pt"
    )
    output = model.generate(**batch, **settings)[:, batch["input_ids"].size(1) :]
    return tokenizer.batch_decode(output, skip_special_tokens=True)


def score(name, model):
    rows, texts = sorted(given["test"], key=lambda row: len(str(row["prompt"]))), []
    for start in range(0, len(rows), 6):
        chats = [row["prompt"] for row in rows[start : start + 6]]
        texts += generate(model.eval(), chats, do_sample=False, max_new_tokens=given["max_new_tokens"])
    right = sum(grade(text, row["gold"]).correct for text, row in zip(texts, rows, strict=True))
    print(f"{name}: {right} of {len(rows)} right, {sum(len(tokenizer.encode(t)) for t in texts)} tokens")


def train(name, parent, kind, config, rows, *, passes=1, extra=None, **settings):
    own = given[name]
    settings |= {
        "per_device_train_batch_size": 1,
        "gradient_accumulation_steps": passes,
        "max_steps": own["steps"],
    }
    settings |= {"learning_rate": own["lr"], "gradient_checkpointing": False, "pad_to_multiple_of": None}
    settings |= {
        "use_cpu": not torch.cuda.is_available(),
        "bf16": False,
        "report_to": [],
        "save_strategy": "no",
    }
    rank = given["lora_rank"]
    lora = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear", task_type="CAUSAL_LM")
    trainer = kind(
        model=load(parent),
        args=config(name, disable_tqdm=True, **settings),
        train_dataset=Dataset.from_list(rows),
        processing_class=tokenizer,
        peft_config=lora,
        **extra or {},
    )
    trainer.train()
    model = trainer.model.merge_and_unload()
    model.config.use_cache = True
    model.save_pretrained(name)
    score(name, model)
    return model


def said(text):
    return [{"role": "assistant", "content": text}]


def reward(completions, gold, **_):
    texts = [completion[0]["content"] for completion in completions]
    return [float(grade(t, g).correct) + well_formed(t, "fin_o1") for t, g in zip(texts, gold, strict=True)]


def pairs(model, cfg):
    sampling = {"do_sample": True, "top_k": 0, "num_return_sequences": cfg["samples"]}
    for row in given["train"]:
        texts = generate(model, [row["prompt"]], max_new_tokens=cfg["max_new_tokens"], **sampling)
        if wrong := [text for text in texts if not grade(text, row["gold"]).correct]:
            yield {"prompt": row["prompt"], "chosen": said(row["target"]), "rejected": said(wrong[0])}


score("base", load(given["model"]))
examples = [{"prompt": row["prompt"], "completion": said(row["target"])} for row in given["train"]]
sft = train("sft", given["model"], trl.SFTTrainer, trl.SFTConfig, examples, max_length=None)
grpo, dpo = given["grpo"], given["dpo"]
rollouts = {"num_generations": grpo["samples"], "max_completion_length": grpo["max_new_tokens"]}
objective = {"beta": grpo["beta"], "loss_type": grpo["loss"], "extra": {"reward_funcs": reward}}
train(
    "grpo",
    "sft",
    trl.GRPOTrainer,
    trl.GRPOConfig,
    given["train"],
    passes=grpo["samples"],
    **rollouts | objective,
)
preferences = [pair for _, pair in zip(range(dpo["steps"]), pairs(sft, dpo), strict=False)]
train("dpo", "sft", trl.DPOTrainer, trl.DPOConfig, preferences, max_length=None, beta=dpo["beta"])
