import time

import pytest

from compass.context import open_context
from compass.measure.cost import cost_line
from compass.store.history.statistics import dollars
from compass.store.history.table import History
from tests.support.checks import past_check, scored


@pytest.mark.parametrize(
    ("amount", "text"),
    [(0, "$0.00"), (1e-6, "<$0.0001"), (0.0003, "$0.0003"), (0.25, "$0.25"), (1200, "$1,200.00")],
)
def test_a_small_amount_is_never_shown_as_nothing(amount, text):
    assert dollars(amount) == text


def test_the_line_on_cost_uses_the_users_prices_and_the_last_30_days(sandbox):
    sandbox.configure("evaluator.input_price = 2\nevaluator.output_price = 10")
    context = open_context({"HOME": str(sandbox.home)}, str(sandbox.project))
    assert cost_line(context).startswith("1,000 model requests would cost about $")

    verdict = scored(0.95, sent="prompt", tokens=1_100_000, output_tokens=100_000, behind=True)
    History(context.storage.database).record_many(
        past_check(days, verdict, at=time.time() - days * 86400) for days in (0, 28, 31)
    )
    assert cost_line(context).startswith("2 model checks in the last 30 days cost $6.00, at $2 and")
