"""However one quantity is written, it is that quantity and no other."""

from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from finsweep.grading import grade

SCALES = {
    "amount": {
        "": 0,
        " thousand": 3,
        "k": 3,
        "万": 4,
        " million": 6,
        "M": 6,
        "亿": 8,
        "bn": 9,
        " billion": 9,
    },
    "rate": {
        "%": -2,
        " %": -2,
        " percent": -2,
        "个百分点": -2,
        " bps": -4,
        " basis points": -4,
        "个基点": -4,
    },
}
SENTENCES = [
    "VALUE",
    "The answer is VALUE.",
    "In 2021 the figure was **VALUE**, up from 7.77 in 2020.",
    "<think>Perhaps 7.77.</think>\n<answer>VALUE</answer>",
    "## Thinking\n7.77\n\n## Final Response\nIt comes to VALUE over the 3 years.",
    "So we get \\boxed{VALUE}",
    "答案：VALUE",
    "因此，2021年的结果为VALUE。",
]
FULL_WIDTH = {code: code + 0xFEE0 for code in map(ord, "0123456789.,%-()")}


@st.composite
def written(draw, value, dimension):
    suffix, power = draw(st.sampled_from(list(SCALES[dimension].items())))
    digits = format(abs(value).scaleb(-power).normalize(), draw(st.sampled_from(["f", ",f"])))
    money = draw(st.sampled_from(["", "$", "US$", "USD "])) if dimension == "amount" and suffix else ""
    signs = (
        ["-{0}{1}{2}", "−{0}{1}{2}", "{0}-{1}{2}", "({0}{1}{2})", "{0}({1}){2}"]
        if value < 0
        else ["{0}{1}{2}"]
    )
    text = draw(st.sampled_from(signs)).format(money, digits, suffix)
    return text.translate(FULL_WIDTH) if draw(st.booleans()) else text


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.data(), st.sampled_from(list(SCALES)), st.integers(101, 999_999), st.integers(-4, 5), st.booleans())
def test_every_way_of_writing_a_quantity(data, dimension, digits, power, negative):
    value = Decimal(-digits if negative else digits).scaleb(power)
    gold = data.draw(written(value, dimension))
    sentence = data.draw(st.sampled_from(SENTENCES))

    def correct(answer):
        return grade(
            sentence.replace("VALUE", data.draw(written(answer, dimension))), gold, "numeric"
        ).correct

    assert correct(value)
    assert not correct(-value)
    assert not correct(value * Decimal("1.37"))


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.decimals("10", "9000", places=5), st.integers(0, 4))
def test_rounding_to_the_printed_precision(value, places):
    step = Decimal(1).scaleb(-places)
    rounded = value.quantize(step, "ROUND_HALF_UP")
    assert grade(str(rounded), str(value)).correct and grade(str(value), str(rounded)).correct
    assert not grade(str(rounded + 2 * step + (rounded / 1000).quantize(step)), str(value)).correct


@settings(derandomize=True, database=None, deadline=None, max_examples=600)
@given(
    st.lists(
        st.sampled_from([*"01.,-/()%$=^e AB\n{}或万一点", "\\boxed{", "answer is ", "\\frac", " or ", "yes"])
    ),
    st.sampled_from(["1", "yes", "A", "B, A, C", "some words"]),
)
def test_any_text_gets_a_verdict(pieces, gold):
    assert grade("".join(pieces), gold).correct in (True, False)
