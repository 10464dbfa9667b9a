"""What a model is asked, and what that costs."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, timedelta

from compass.base.text import counted
from compass.config.schema import EvaluatorSettings, Settings
from compass.context import Context
from compass.evaluators.model import Evaluation, Question
from compass.evaluators.prompt import house_rules_limit
from compass.evaluators.rubric import RUBRIC
from compass.model.conversation import Instructions
from compass.model.verdict import Verdict
from compass.store.history.statistics import Statistics, dollars

RECENT_DAYS = 30
# For estimates only. A real model's own counts are used wherever there are any.
_CHARS_A_TOKEN = 4
_USUAL_PROMPT_CHARS = 2500  # without house rules
_USUAL_REPLY_TOKENS = 100
_SELDOM_ASKED = ("scratch", "skip_glob")  # only where a limit may be about them


@dataclass(slots=True)
class ModelUse:
    writes: int = 0  # those that aren't scratch or skipped by a glob
    waited: int = 0
    behind: int = 0
    requests: int = 0
    billed: float = 0.0  # dollars, of the checks whose service gave figures for a cost
    tokens: int = 0  # of the other checks
    output_tokens: int = 0

    @property
    def checks(self) -> int:
        return self.waited + self.behind

    def add(self, verdict: Verdict) -> None:
        self.writes += verdict.reason not in _SELDOM_ASKED or verdict.waited or verdict.behind
        self.waited += verdict.waited
        self.behind += verdict.behind
        self.requests += verdict.requests
        if verdict.cost is None:
            self.tokens += verdict.tokens
            self.output_tokens += verdict.output_tokens
        else:
            self.billed += verdict.cost

    def cost(self, prices: EvaluatorSettings) -> float:
        return self.billed + prices.cost(self.tokens, self.output_tokens)


def usual_prompt_chars(rules: Iterable[Instructions], settings: Settings) -> int:
    rules_chars = sum(len(each.text) for each in rules)
    return _USUAL_PROMPT_CHARS + min(rules_chars, house_rules_limit(settings))


def with_estimated_use(evaluation: Evaluation, question: Question) -> Evaluation:
    """As if a model had given these scores: one request, and the rest of `n` if it doubts."""
    settings, rules = question.settings, question.write.conversation.instructions
    is_doubted = any(sample.score < settings.flag_threshold for sample in evaluation.samples[:1])
    requests = settings.evaluator.n if is_doubted else 1
    prompt_chars = len(evaluation.sent) or usual_prompt_chars(rules, settings)
    return replace(
        evaluation,
        requests=requests,
        tokens=requests * _tokens_a_request(prompt_chars),
        output_tokens=requests * _USUAL_REPLY_TOKENS,
    )


def cost_of_request(prompt_chars: int, prices: EvaluatorSettings) -> float:
    """With nothing cached."""
    return prices.cost(_tokens_a_request(prompt_chars), _USUAL_REPLY_TOKENS)


def cost_line(context: Context, rules: Iterable[Instructions] = ()) -> str:
    """What model checks have cost lately, in all projects, or else what they are likely to."""
    prices = context.settings.evaluator
    since = date.today() - timedelta(RECENT_DAYS - 1)
    totals = Statistics(context.storage.database).totals("live", since=since)
    basis = (
        f"at ${prices.input_price:g} and ${prices.output_price:g} for a million tokens in and out "
        "(evaluator.input_price, evaluator.output_price)."
    )
    if not totals.tokens:
        likely = dollars(
            1000 * cost_of_request(usual_prompt_chars(rules, context.settings), prices)
        )
        return f"1,000 model requests would cost about {likely}, {basis}"
    spent = dollars(totals.cost(prices.cost))
    checks = counted(totals.model_checks + totals.behind, "model check")
    if totals.billed_tokens == totals.tokens:
        basis = "by the service's own figures."
    elif totals.billed_tokens:
        basis = f"by the service's own figures where it gave any, and else {basis}"
    return f"{checks} in the last {RECENT_DAYS} days cost {spent}, {basis}"


def _tokens_a_request(prompt_chars: int) -> int:
    return (len(RUBRIC) + prompt_chars) // _CHARS_A_TOKEN + _USUAL_REPLY_TOKENS
