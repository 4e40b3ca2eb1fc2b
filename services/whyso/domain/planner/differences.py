"""One metric less another, which every later rule reads as a single term."""

from whyso.domain.planner.terms import NoPlan, Term, Terms
from whyso.domain.planner.words import quoted, singular

_MINUS = ("minus", "less", "net of")
_DEDUCTIONS = ("refund", "return", "discount", "credit", "chargeback")


def join_differences(terms: Terms, text: str) -> list[Term]:
    joined: list[Term] = []
    for term in terms.all:
        if term.kind == "metric" and _is_subtracted(term):
            while (first := joined.pop()).kind != "metric":
                pass
            written, operands = text[first.start : term.start + len(term.text)], (*(first.operands or [first]), term)
            joined.append(Term("metric", written, first.start, first.gap, names=(written,), operands=operands))
        else:
            joined.append(term)
    return joined


def _is_subtracted(term: Term) -> bool:
    link = term.previous("total")
    if link.kind == "metric":
        return term.gap == " - "
    # "More clicks less spend" compares.
    first = link.before
    return link.word in _MINUS and first.kind == "metric" and first.before.kind != "more" and not link.pause


def check_differences(terms: Terms) -> None:
    for term in terms.of("metric", "not", "less", "minus"):
        # In "sales less fees and refunds", the refunds may be taken away too, or shown beside the rest.
        listed = term.after.kind == "and" or term.after.pause
        added = term.before.word == "plus" and term.before.before.kind == "metric"
        if term.operands and (added or (listed and term.next("and").kind == "metric")):
            raise NoPlan(
                "ambiguous",
                f'Write "minus" before each metric to take away, and ask for any other before {quoted(term.text)}, '
                'joined by "and".',
            )
        if term.word in _MINUS and term.after.kind == "value" and singular(term.after.word) in _DEDUCTIONS:
            raise NoPlan(
                "ambiguous",
                f"{quoted(term.after.text)} names some rows, whose amounts may be negative already. Ask for the total "
                f'alone, or for it "excluding {term.after.text}".',
            )
        # As a filter, "minus" would turn "revenue minus email spend" into both figures without email.
        overall = term.before.kind == "value" and any(each.before.kind == "total" for each in term.operands[1:])
        if overall or (term.word in _MINUS and _stands_between_metrics(term, terms)):
            raise NoPlan(
                "unsupported",
                "Both sides of a difference cover the same rows. Name the two metrics together, and then any filter "
                "or period.",
            )


def _stands_between_metrics(link: Term, terms: Terms) -> bool:
    compares = link.kind == "less" and (link.pause or terms.of("which", "than", "more", "why", "and", "but", "with"))
    earlier = any(each.start < link.start for each in terms.of("metric"))
    return earlier and not compares and link.next("value", "total").kind == "metric"
