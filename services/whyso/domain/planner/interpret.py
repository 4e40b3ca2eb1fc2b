"""From terms to a plan. The rules and the model both end here."""

from collections.abc import Mapping
from dataclasses import dataclass

from whyso.domain.periods.spans import Calendar
from whyso.domain.planner.build import build
from whyso.domain.planner.change import read_change
from whyso.domain.planner.differences import check_differences
from whyso.domain.planner.filters import describe_parts, filters_of, read_picks
from whyso.domain.planner.follow import follows, merge
from whyso.domain.planner.groups import read_grain, read_groups, read_share
from whyso.domain.planner.implied import imply_main_metrics
from whyso.domain.planner.index import Index
from whyso.domain.planner.links import check_picks, refuse_names_as_metrics, refuse_two_questions
from whyso.domain.planner.metrics import read_metrics
from whyso.domain.planner.names import settle
from whyso.domain.planner.ranking import read_ranking
from whyso.domain.planner.rates import read_rate
from whyso.domain.planner.reading import Reading
from whyso.domain.planner.scan import Scanner
from whyso.domain.planner.sides import read_comparison
from whyso.domain.planner.suggest import not_understood
from whyso.domain.planner.terms import NoPlan, Terms
from whyso.domain.planner.verbs import check_dating, refuse_verbs
from whyso.domain.planner.when import read_periods
from whyso_contracts.plan import Clarification, Plan


@dataclass(frozen=True, slots=True)
class Setting:
    """One dataset, and all else that a question is read against."""

    index: Index
    calendar: Calendar
    datasets: Mapping[str, tuple[str, ...]]
    """The words that name each of the tenant's datasets."""
    previous: Plan | None = None

    def terms(self, question: str) -> Terms:
        return settle(Scanner(question, self.index, self.calendar).scan(), question, self.index, self.datasets)

    def plan(self, terms: Terms, *notes: str) -> Plan | Clarification:
        """Uses the terms up, unless one is unknown. `notes` are further caveats."""
        try:
            reading = _read(terms, self.index)
            if self.previous and follows(terms, reading, self.previous):
                reading = merge(reading, terms, self.previous, self.index, self.calendar)
            imply_main_metrics(terms, reading, self.index)
            reading.caveats += notes
            return build(reading, self.index, self.calendar)
        except NoPlan as refusal:
            return refusal.clarification


def _read(terms: Terms, index: Index) -> Reading:
    if terms.of("unknown"):
        raise not_understood(terms.of("unknown", "statistic", "forecast", "days"), index, untouched=True)
    refuse_verbs(terms)
    reading = Reading()
    refuse_two_questions(terms)
    check_differences(terms)
    read_periods(terms, reading)
    picks = read_picks(terms, index)
    refuse_names_as_metrics(picks, index)
    check_picks(terms, picks)
    reading.caveats += check_dating(terms, index)
    read_metrics(terms, reading, index)
    nouns = read_groups(terms, reading) + read_grain(terms, reading)
    compared = read_comparison(terms, reading, picks, index)
    read_rate(terms, reading, picks, index)
    read_change(terms, reading, picks, compared)
    read_ranking(terms, reading, sorted(nouns, key=lambda noun: noun.start))
    whole = read_share(terms, reading, picks)
    reading.filters, reading.within = filters_of(picks), filters_of(whole)
    grouped = [group.values for group in reading.groups]
    reading.caveats += describe_parts([pick for pick in (*whole, *picks) if pick.values not in grouped])
    if left := terms.left():
        raise not_understood(left, index)
    return reading
