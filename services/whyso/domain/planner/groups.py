"""What an answer is split by: dimensions, days, or a part and its whole."""

from whyso.domain.planner.filters import Pick
from whyso.domain.planner.index import label
from whyso.domain.planner.reading import Reading
from whyso.domain.planner.terms import GRAINS, GROUPING, MOVES, RANKING, NoPlan, Term, Terms
from whyso.domain.planner.words import listed, quoted

_OPENERS = ("by", "per", "each", "which", "split", "sort", "count", "number", *RANKING)


def read_groups(terms: Terms, reading: Reading) -> list[Term]:
    """Find what the answer is broken down by, and return the terms that say so."""
    groups: list[Term] = []
    spare: list[Term] = []
    for term in terms.take("dimension"):
        if _describes(term):
            continue
        opened = term.previous("value", "not", "of", "dataset").kind in _OPENERS
        (groups if opened or not _qualifies(term) else spare).append(term)
    ranked = terms.of(*RANKING, "sort", "movers", "gainers", "losers") or reading.thresholds
    by_metric = any(cue.after.kind == "metric" for cue in terms.of("by"))
    if not groups and (ranked or by_metric) and not terms.free(*GRAINS, "when"):
        groups = spare[:1] or _kinds_ranked(terms)
    for term in groups:
        if len(term.names) > 1:
            choices = listed((quoted(name) for name in term.names), "or")
            raise NoPlan("ambiguous", f"{quoted(term.text)} could mean {choices}. Ask again with one of those names.")
    reading.by = list(dict.fromkeys(term.names[0] for term in groups))
    return groups


def _kinds_ranked(terms: Terms) -> list[Term]:
    """In "which videos had the most plays", the rows are the names that hold the word."""
    for term in terms.of("value"):
        if term.partial and len(term.values) == 1 and term.previous("number").kind in ("which", *RANKING):
            term.names = tuple(term.values)
            return [term]
    return []


def _describes(term: Term) -> bool:
    """In "campaign Brand" and "ad campaigns", the first word only says what kind of thing follows."""
    if term.plural:
        return False
    value = term.next("is")
    grouped = term.before.kind in GROUPING
    if value.kind == "value" and value.values.keys() & term.names and not grouped and not value.pause:
        return not value.partial or value.text.isdecimal()
    return term.after.kind == "dimension" and term.after.gap == " " and (term.after.plural or _qualifies(term))


def _qualifies(term: Term) -> bool:
    """ "Brand campaigns", "for all campaigns" and "ad spend" need no breakdown."""
    if term.before.kind in ("value", "dataset") and not term.pause:
        return True
    value = term.next("is", "not", "with", "without")
    if value.kind == "value" and value.values.keys() & term.names:
        return True
    if term.before.kind in ("for", "not") and term.plural:
        return term.next("it").kind not in ("metric", "with", *MOVES)
    return term.after.kind == "metric" and term.after.gap == " " and not term.plural and term.before.kind != "compare"


def read_grain(terms: Terms, reading: Reading) -> list[Term]:
    nouns = terms.take(*GRAINS)
    grains = {GRAINS[term.kind] for term in nouns}
    if terms.of(*RANKING) and not grains and terms.take("when"):
        grains, reading.limit = {"day"}, 1
    if len(grains) > 1:
        raise NoPlan("ambiguous", 'Ask for one step of time, such as "by week" or "by month".')
    for term in nouns:
        # "7 days" and "for a month" are lengths of time, which name no period and no trend.
        length = term.before.kind == "number" or (term.before.kind == "for" and term.text.lower() == term.kind)
        if length and term.kind in ("day", "week", "month") and not (terms.of(*RANKING) or reading.thresholds):
            term.used = False
        # "Over the year" and "a quarter of sales" ask for no trend either.
        if term.kind in ("quarter", "year") and not _is_step(term):
            term.used = False
    reading.grain = grains.pop() if grains else reading.grain
    reading.trend = bool(terms.take("trend")) or reading.grain is not None
    return nouns


def _is_step(term: Term) -> bool:
    lead = term.previous("and", "dimension", "metric")
    if term.before.kind == "number":
        return term.before.before.kind in ("which", *RANKING)
    return lead.kind in _OPENERS or term.next("is").kind in RANKING


def read_share(terms: Terms, reading: Reading, picks: list[Pick]) -> list[Pick]:
    """Returns the picks that make the whole, and leaves in `picks` those that make the part."""
    cues = terms.take("share")
    if not cues:
        return []
    reading.share = True
    cue = cues[0]
    metric = next((term for term in terms.of("metric") if term.start > cue.start), cue)
    if reading.by:
        _share_by_segment(cue, metric, terms, reading, picks)
    if reading.by or not picks:
        return []
    pivot = next((term for term in terms.of("is") if term.start > cue.start and len(reading.measures) < 2), None)
    part = [pick for pick in picks if pick.term.start < cue.start and pick.term.previous("dimension").kind != "for"]
    part = part or [pick for pick in picks if pivot and pick.term.start > pivot.start]
    part = part or [pick for pick in picks if pick.term.start > metric.start] or picks
    # "Share of spend on mobile in the UK": the first named is the part, and the rest say where.
    part = [pick for pick in part if pick.dimension == part[0].dimension or pick.term.before.kind in ("value", "and")]
    whole = [pick for pick in picks if pick not in part]
    picks[:] = part
    return whole


def _share_by_segment(cue: Term, metric: Term, terms: Terms, reading: Reading, picks: list[Pick]) -> None:
    """Shares of named segments are shares of the whole, so every segment is shown."""
    picks[:] = [pick for pick in picks if pick.exclude or pick.term.partial or pick.dimension not in reading.by]
    split = next((term.start for term in terms.of("dimension") if term.names[0] in reading.by), 0)
    for pick in picks:
        owns = pick.term.next("dimension") is cue or metric.start < pick.term.start < split
        if owns and pick.dimension not in reading.by and pick.term.previous("for").kind != "not":
            raise NoPlan(
                "unsupported",
                f"The share of {quoted(pick.term.text)} cannot be given for each {label(reading.by[0])}. Name one "
                f'{label(reading.by[0])}, or ask for it "by {label(reading.by[0])} and {label(pick.dimension)}".',
            )
