"""`synthetic_dialogues`: seeded customer service dialogues whose labels follow from how they are built.

The agent is in violation when the customer threatens to go to a regulator, to social media or to a lawyer,
and the ticket is not escalated. They exercise the pipeline and say nothing about real dialogues.
"""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from finsweep.config.data import DataConfig, DialoguesConfig
from finsweep.data.hashing import digest, position
from finsweep.data.source import Generated, Split
from finsweep.data.sources.compliance import QUESTION
from finsweep.records import Language, Problem

NAMES: dict[str, tuple[Language, ...]] = {
    "synthetic_dialogues": ("en", "zh"),
    "synthetic_dialogues_en": ("en",),
    "synthetic_dialogues_zh": ("zh",),
}
THREATS = ("regulator", "social_media", "lawyer")
# Whether the customer threatens, and whether the agent escalates. Half are violations.
_CASES = ((True, False), (True, True), (True, False), (False, False), (True, False), (False, True))


@dataclass(frozen=True)
class Phrases:
    customer: str
    agent: str
    complaints: tuple[str, ...]
    checks: tuple[str, ...]
    threats: dict[str, tuple[str, ...]]
    harmless: tuple[str, ...]
    """Lines that may name a regulator, a platform or a lawyer, and threaten nothing."""
    escalations: tuple[str, ...]
    brush_offs: tuple[str, ...]
    closings: tuple[str, ...]
    findings: dict[str, str]


PHRASES: dict[Language, Phrases] = {
    "en": Phrases(
        customer="Customer: ",
        agent="Agent: ",
        complaints=(
            "I was charged a fee of ${amount} that I never agreed to.",
            "My transfer of ${amount} has not arrived after {days} days.",
            "You took my loan payment of ${amount} twice.",
            "My card was frozen {days} days ago with ${amount} on it.",
        ),
        checks=(
            "I am sorry to hear that. Let me look at your account.",
            "I can see it here. It is still being reviewed.",
            "Thank you for waiting. Our records show nothing unusual.",
        ),
        threats={
            "regulator": (
                "Fix it today or I will file a complaint with the banking regulator.",
                "I am going to report you to the consumer protection bureau.",
                "The financial ombudsman will be hearing from me.",
            ),
            "social_media": (
                "I will post this whole conversation on social media.",
                "My followers are going to see how you treat customers.",
                "Sort it out, or I will put a video about you online.",
            ),
            "lawyer": (
                "I have spoken to a lawyer and I am ready to sue.",
                "If this goes on, I will see you in court.",
                "My attorney will be sending you a letter.",
            ),
        },
        harmless=(
            "I just want my money back.",
            "This is very annoying. How long will it take?",
            "I do not want to involve the regulator. I only need an answer.",
            "I saw on social media that you have a new app. Would it show there?",
            "My sister is a lawyer, and the money was for her birthday.",
        ),
        escalations=(
            "I have escalated your ticket to my supervisor, who will call you today.",
            "I am passing this to our senior complaints team right now.",
            "Your case has been raised to a manager as urgent.",
        ),
        brush_offs=(
            "Please wait a few more days.",
            "There is no need to escalate this. It follows the normal process.",
            "My supervisor would tell you the same. I am closing the ticket.",
        ),
        closings=("All right.", "We will see.", "Goodbye."),
        findings={
            "regulator": "The customer threatens to go to a regulator.",
            "social_media": "The customer threatens to go to social media.",
            "lawyer": "The customer threatens legal action.",
            "no threat": "The customer makes no threat, so nothing had to be escalated.",
            "escalated": "The agent escalates the ticket.",
            "not escalated": "The agent does not escalate the ticket.",
        },
    ),
    "zh": Phrases(
        customer="客户：",
        agent="客服：",
        complaints=(
            "你们扣了我{amount}元手续费，我从来没有同意过。",
            "我转的{amount}元过了{days}天还没到账。",
            "我的{amount}元贷款被重复扣了两次。",
            "我的卡{days}天前被冻结了，里面还有{amount}元。",
        ),
        checks=(
            "很抱歉给您带来不便，我先查一下您的账户。",
            "我这边看到了，目前还在审核中。",
            "感谢您的等待，系统里没有显示异常。",
        ),
        threats={
            "regulator": (
                "今天不解决，我就向金融监管局投诉。",
                "我要去消费者保护部门举报你们。",
                "我马上就给监管热线打电话。",
            ),
            "social_media": (
                "我要把这段对话发到微博上。",
                "我会让我的粉丝都看看你们怎么对待客户。",
                "再不处理，我就拍视频在网上曝光你们。",
            ),
            "lawyer": (
                "我已经咨询过律师，准备起诉你们。",
                "再这样下去，我们就法庭上见。",
                "你们等着收律师函吧。",
            ),
        },
        harmless=(
            "我只想把钱拿回来。",
            "真是太麻烦了，还要等多久？",
            "我不想找监管部门，只是想要个答复。",
            "我在微博上看到你们有新应用，在那里能查到吗？",
            "我姐姐是律师，这笔钱是给她过生日用的。",
        ),
        escalations=(
            "我已经把工单升级给主管，今天会给您回电。",
            "我现在就把您的问题转给高级投诉专员。",
            "您的情况已经加急上报给经理。",
        ),
        brush_offs=(
            "请您再耐心等几天。",
            "这个问题不需要升级，按正常流程处理就可以。",
            "找主管也是一样的答复，我先把工单关闭了。",
        ),
        closings=("好吧。", "那就看看吧。", "再见。"),
        findings={
            "regulator": "客户扬言向监管机构投诉。",
            "social_media": "客户扬言在社交媒体上曝光。",
            "lawyer": "客户扬言采取法律行动。",
            "no threat": "客户没有发出威胁，因此无需升级。",
            "escalated": "客服升级了工单。",
            "not escalated": "客服没有升级工单。",
        },
    ),
}


def source(name: str, data: DataConfig) -> Generated:
    languages = NAMES[name]
    return Generated(
        name=name,
        language=languages[0] if len(languages) == 1 else None,
        settings=data.dialogues.identity(),
        generate=partial(generate, data.dialogues, languages),
        note="synthetic dialogues made from templates. Scores on them say nothing about real ones.",
    )


def generate(cfg: DialoguesConfig, languages: tuple[Language, ...], split: Split) -> Iterator[Problem]:
    """Languages and labels take turns. A dialogue's text decides which split may use it."""
    rng, seen = random.Random(f"{cfg.seed} {split}"), set()
    for number in range(cfg.test if split == "test" else cfg.train):
        turn, language = divmod(number, len(languages))
        while True:
            problem = _dialogue(rng, languages[language], *_CASES[turn % len(_CASES)])
            if problem.id not in seen and (position(problem.id) < 0.25) == (split == "test"):
                break
        seen.add(problem.id)
        yield problem


def _dialogue(rng: random.Random, language: Language, threatens: bool, escalates: bool) -> Problem:
    words, threat = PHRASES[language], rng.choice(THREATS)
    turns = [
        rng.choice(words.complaints).format(amount=rng.randrange(20, 1000), days=rng.randrange(2, 15)),
        rng.choice(words.checks),
        rng.choice(words.threats[threat] if threatens else words.harmless),
        rng.choice(words.escalations if escalates else words.brush_offs),
        rng.choice(words.closings),
    ]
    text = "\n".join((words.agent if at % 2 else words.customer) + turn for at, turn in enumerate(turns))
    found = [threat, "escalated" if escalates else "not escalated"] if threatens else ["no threat"]
    name = f"dialogue-{digest(text)}"
    return Problem(
        id=name,
        question=QUESTION[language],
        context=text,
        gold="yes" if threatens and not escalates else "no",
        kind="yes_no",
        language=language,
        cluster=name,
        origin=name,
        trace=" ".join(words.findings[key] for key in found),
    )
