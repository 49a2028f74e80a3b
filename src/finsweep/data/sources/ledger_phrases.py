"""The words of `ledger`, in each language."""

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

WORDS_PER_NOTE = 12


@dataclass(frozen=True)
class Phrases:
    items: tuple[str, ...]
    heading: str
    questions: Mapping[str, str]
    """By type. `a` and `b` are the items of the first and last figure, `year` and `before` their years."""
    lookup: str
    stop: str
    """What ends a sentence."""
    notes: tuple[str, ...]
    """Sentences with a figure that no question is about."""

    def table(self, figures: Mapping[tuple[int, int], int]) -> str:
        years = sorted({year for _, year in figures})
        items = sorted({item for item, _ in figures})
        rows = [[self.items[item].capitalize(), *(figures[item, year] for year in years)] for item in items]
        return "\n".join(" | ".join(map(str, row)) for row in [[self.heading, *years], *rows])

    def among_notes(self, table: str, words: int, rng: random.Random) -> str:
        notes = [
            rng.choice(self.notes).format(n=rng.randrange(100, 1000))
            for _ in range(max(1, words // WORDS_PER_NOTE))
        ]
        paragraphs = [self._sentences(notes[start : start + 5]) for start in range(0, len(notes), 5)]
        paragraphs.insert(rng.randint(0, len(paragraphs)), table)
        return "\n\n".join(paragraphs)

    def question(self, type_: str, cells: Sequence[tuple[int, int]]) -> str:
        (a, year), (b, before) = cells[0], cells[-1]
        return self.questions[type_].format(a=self.items[a], b=self.items[b], year=year, before=before)

    def trace(self, lookups: Iterable[tuple[tuple[int, int], int]], steps: Iterable[str]) -> str:
        found = [
            self.lookup.format(item=self.items[item].capitalize(), year=year, value=value)
            for (item, year), value in lookups
        ]
        return self._sentences([*found, *steps])

    def _sentences(self, sentences: Iterable[str]) -> str:
        return "".join(sentence + self.stop for sentence in sentences).rstrip()


PHRASES = {
    "en": Phrases(
        items=("revenue", "cost", "profit", "tax", "cash", "debt", "equity", "rent"),
        heading="Year",
        questions={
            "lookup": "What is {a} in {year}?",
            "sum": "What is {a} plus {b} in {year}?",
            "difference": "What is {a} minus {b} in {year}?",
            "change": "What is the change in {a} from {before} to {year}?",
            "percent_change": "What is the percent change in {a} from {before} to {year}, to one decimal?",
            "ratio": "What is the ratio of {a} to {b} in {year}, to two decimals?",
        },
        lookup="{item} in {year} is {value}",
        stop=". ",
        notes=(
            "The company employed {n} people at its main site during the period",
            "The board reviewed {n} supplier contracts and found none of them onerous",
            "The group holds {n} registered trademarks, which it does not capitalise here",
            "Its warehouses sent out {n} shipments a week over the busiest quarter",
            "The auditors sampled {n} invoices and proposed no adjustment to these accounts",
            "Staff spent {n} hours on training in safety and in data protection",
            "The sales team served {n} business customers across all of its regions",
            "Management inspected {n} machines and left their useful lives as they were",
        ),
    ),
    "zh": Phrases(
        items=("收入", "成本", "利润", "税费", "现金", "债务", "权益", "租金"),
        heading="年份",
        questions={
            "lookup": "{year}年的{a}是多少？",
            "sum": "{year}年的{a}加{b}是多少？",
            "difference": "{year}年的{a}减{b}是多少？",
            "change": "{a}从{before}年到{year}年的变动额是多少？",
            "percent_change": "{a}从{before}年到{year}年的变动百分比是多少？保留一位小数。",
            "ratio": "{year}年{a}与{b}的比值是多少？保留两位小数。",
        },
        lookup="{year}年的{item}是{value}",
        stop="。",
        notes=(
            "报告期内，公司主要经营场所共有员工{n}人",
            "董事会审阅了{n}份供应商合同，未发现亏损合同",
            "集团持有{n}项注册商标，均未在此资本化",
            "在最繁忙的季度，各仓库每周发货{n}批",
            "审计师抽查了{n}张发票，未对本报表提出调整",
            "员工参加安全与数据保护培训共{n}小时",
            "销售团队在各地区共服务{n}家企业客户",
            "管理层检查了{n}台设备，未变更其使用寿命",
        ),
    ),
}
