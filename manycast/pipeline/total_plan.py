"""Which totals a run makes: the groupings of its series, and the spans of its periods."""

from dataclasses import dataclass

from manycast.core.errors import InputError
from manycast.panel.panel import Dataset
from manycast.pipeline.problem import ForecastProblem, define_problem
from manycast.reconciliation.hierarchy import Grouping, make_groupings
from manycast.reconciliation.spans import Span, make_spans
from schemas.settings import MAX_HORIZON, Settings


@dataclass(frozen=True)
class TotalPlan:
    groupings: list[Grouping]
    spans: list[Span]  # all end within the horizon; a lead time comes first

    @property
    def reconciled_groupings(self) -> list[Grouping]:
        return [grouping for grouping in self.groupings if grouping.is_reconciled]


def define_problem_with_totals(
    dataset: Dataset, settings: Settings
) -> tuple[ForecastProblem, TotalPlan]:
    """A default horizon is extended to the end of the first span of each kind.

    Raises InputError if a horizon that the user set ends before that.
    """
    problem = define_problem(dataset, settings)
    calendar, origin = problem.panel.calendar, problem.common_origin
    groupings = make_groupings(problem.panel.keys, problem.dataset.rejected_series, settings.total)
    spans = make_spans(calendar, settings, origin, problem.horizon)
    longest = max((s for s in spans if s.first <= origin + 1), key=lambda s: s.last, default=None)
    if longest and (horizon := longest.last - origin) > problem.horizon:
        if settings.horizon or horizon > MAX_HORIZON:
            raise _make_horizon_error(longest, horizon, settings)
        problem = define_problem(dataset, settings.model_copy(update={"horizon": horizon}))
        spans = make_spans(calendar, settings, origin, horizon)
    return problem, TotalPlan(groupings, [s for s in spans if s.last <= origin + problem.horizon])


def _make_horizon_error(span: Span, horizon: int, settings: Settings) -> InputError:
    is_lead_time = span.name == "lead_time"
    option = f"--lead-time {horizon}" if is_lead_time else f"--total-by {span.name}"
    remedy = (
        f"the limit is {MAX_HORIZON:,}. Aggregate the data with --freq."
        if horizon > MAX_HORIZON
        else f"got --horizon {settings.horizon}. Raise it, or leave it out."
    )
    message = f"{option} requires a horizon of at least {horizon:,} periods; {remedy}"
    if is_lead_time:
        return InputError(message, "lead_time", horizon)
    return InputError(message, "total_by", span.name)
