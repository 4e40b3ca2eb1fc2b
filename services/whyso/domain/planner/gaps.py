"""Let a model give a meaning to the words that the rules did not know, and to nothing else.

Its choices become terms beside those that the rules found, so it cannot drop or change one of those.
"""

from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

from whyso.domain.planner.index import Index, label
from whyso.domain.planner.suggest import close_names
from whyso.domain.planner.terms import GROUPING, MOVES, RANKING, Term, Terms
from whyso.domain.planner.words import key_of, listed, quoted, words_of

Kind = Literal["total", "highest", "lowest", "trend", "change", "why"]

MAX_UNKNOWN_WORDS = 12
MAX_CHOICES = 24
_MAX_VALUE_CHARS = 60

_GROUPING = (*GROUPING, "split", "top")
_SELECTING = ("for", "not", "without", "no", "versus", "than", "about", "with", "only", "over", "contains")
_SHAPES = ("why", "drove", "trend", "share", "compare", "daily", "weekly", "monthly", *MOVES, *RANKING)


@dataclass(frozen=True, slots=True)
class Gaps:
    """The unknown words of a question, by the place where they stand, and what could fill each place."""

    terms: Terms
    index: Index
    metric: Term | None
    group: Term | None
    names: list[Term]
    """Words that stand where a filter would. Leaving one out would widen the question."""
    spare: list[Term]

    @property
    def metrics(self) -> list[str]:
        return list(self.index.measures)[:MAX_CHOICES] if self.metric else []

    @property
    def dimensions(self) -> list[str]:
        return list(self.index.values)[:MAX_CHOICES] if self.group else []

    @property
    def values(self) -> list[tuple[str, str]]:
        """Near spellings first, then the commonest values of each dimension in turn."""
        if not self.names:
            return []
        keys = (key_of(words_of(name)) for term in self.names for name in close_names(term.text, self.index))
        entries = [entry for key in keys if (entry := self.index.entries.get(key))]
        near = [(name, values[0]) for entry in entries for name, values in entry.values.items()]
        columns = ([(name, value) for value in values[:MAX_CHOICES]] for name, values in self.index.values.items())
        common = [pair for row in zip_longest(*columns) for pair in row if pair]
        return [pair for pair in dict.fromkeys(near + common) if len(pair[1]) <= _MAX_VALUE_CHARS][:MAX_CHOICES]

    def fill(self, kind: Kind, metric: int, by: int, values: list[int]) -> tuple[Terms, list[str]] | None:
        """The terms with these choices in place, and the caveats that own up to them. None if a place stays empty."""
        metrics, dimensions, pairs = self.metrics, self.dimensions, self.values
        if (self.metric and metric not in range(len(metrics))) or (self.group and by not in range(len(dimensions))):
            return None
        if self.names and (len(values) != len(self.names) or any(at not in range(len(pairs)) for at in values)):
            return None
        read = []
        if self.metric:
            self.metric.kind, self.metric.names = "metric", (metrics[metric],)
            read.append(f"{quoted(self.metric.text)} as {self.index.measures[metrics[metric]].label}")
        if self.group:
            self.group.kind, self.group.names = "dimension", (dimensions[by],)
            read.append(f"{quoted(self.group.text)} as {label(dimensions[by])}")
        for term, at in zip(self.names, values, strict=False):
            dimension, value = pairs[at]
            term.kind, term.values = "value", {dimension: (value,)}
            read.append(f"{quoted(term.text)} as {label(dimension)} {value}")
        notes = [f"A model read {listed(read)}."] if read else []
        return Terms(self.terms.all), notes + self._shape(kind)

    def _shape(self, kind: Kind) -> list[str]:
        """Spare words may say what kind of answer is wanted, if the rules found nothing that does."""
        for term in self.spare:
            term.kind = "filler"
        if not self.spare:
            return []
        rankable = kind not in RANKING or self.terms.of("dimension", "day", "week", "month")
        if kind != "total" and rankable and not self.terms.of(*_SHAPES):
            self.spare[0].kind = kind
        return [f"A model took {listed(quoted(term.text) for term in self.spare)} to name nothing in the data."]


def gaps_in(terms: Terms, index: Index, *, following: bool) -> Gaps | None:
    """None where a model could only guess. A follow-up (`following`) can take the last question's metric."""
    unknown = terms.of("unknown")
    if not 0 < sum(len(term.text.split()) for term in unknown) <= MAX_UNKNOWN_WORDS:
        return None
    if any(_qualifies_a_period(term) for term in unknown):
        return None
    has_group = bool(terms.of("dimension", "day", "week", "month"))
    groups = [term for term in unknown if term.previous("number").kind in _GROUPING]
    group = next((term for term in groups if not (has_group and not terms.of("metric"))), None)
    rest = [term for term in unknown if term is not group]
    metric = None
    inherits = following and not any(term.before.kind in ("count", "how_much") for term in rest)
    if not terms.of("metric") and not inherits:
        metric = min(rest, key=_unlike_a_metric, default=None)
        # An unknown abbreviation is a metric of its own, and the nearest one in the data would not be it.
        if metric is None or (metric.text.isupper() and not close_names(metric.text, index)):
            return None
    rest = [term for term in rest if term is not metric]
    names = [term for term in rest if _is_name(term, terms)]
    return Gaps(terms, index, metric, group, names, [term for term in rest if term not in names])


def _qualifies_a_period(term: Term) -> bool:
    """ "Black Friday" and "fiscal Q1" are not Friday and Q1."""
    after = term.after
    if after.kind in ("period", "day", "week", "month") and after.gap == " ":
        return after.kind != "period" or not after.text.lower().startswith(("last", "this", "yester", "today"))
    return term.before.kind == "vague" or term.before.text.lower() == "during"


def _unlike_a_metric(term: Term) -> tuple[bool, bool]:
    counted = term.before.kind in ("count", "how_much", "total", "by", *RANKING) or term.after.kind in MOVES
    return not counted, term.before.kind in _SELECTING


def _is_name(term: Term, terms: Terms) -> bool:
    before, after = term.before, term.after
    things = ("metric", "dimension", "value")
    if before.kind in (*_SELECTING, *_GROUPING) or after.kind in ("versus", "only", "share"):
        return True
    if after.kind in things and after.gap == " ":
        return True
    if (before.kind in ("and", "or") and before.before.kind in (*things, "unknown", "edge")) or (
        after.kind in ("and", "or") and after.after.kind in things
    ):
        return True
    terse = not any(each.kind in ("filler", "is", "why", "how_much", "count") for each in terms.all)
    capitals = not term.text[1:].islower() if term is terms.all[0] else not term.text.islower()
    return terse or capitals or (before.kind == "dimension" and before.before.kind == "for")
