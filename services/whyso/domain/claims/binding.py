"""Binds each figure to the one fact that its context says it is."""

from math import nan

from whyso.domain.claims import truth
from whyso.domain.claims.candidates import candidates, pair_lists
from whyso.domain.claims.counts import bind_count, restates_threshold
from whyso.domain.claims.figures import Figure
from whyso.domain.claims.ledger import LEVELS, Fact, Ledger
from whyso.domain.claims.model import NOTHING, Phrase, Subject, Token
from whyso.domain.claims.motions import sign_of
from whyso.domain.claims.reading import Reading
from whyso.domain.claims.references import is_count, is_daily, is_definite, metrics_at, negated, subjects_at
from whyso.domain.claims.roles import motion_of, roles_at
from whyso.domain.claims.trends import bind_limit
from whyso.domain.claims.usual import bound_at

_SEARCHED = 40
_UNITS = {"percent": "a percentage", "points": "percentage points", "money": "money", "multiple": "a multiple"}


def bind_figures(sentence: list[Phrase], reading: Reading) -> None:
    pair_lists(sentence)
    previous: frozenset[str] = frozenset()
    for phrase in sentence:
        for place in phrase.places("figure"):
            if reading.full or restates_threshold(phrase, place, reading.ledger):
                continue
            if (is_count(phrase, place) and bind_count(phrase, place, reading)) or bind_limit(phrase, place, reading):
                continue
            roles = bound_at(phrase, place) or roles_at(phrase, place, previous)
            _bind(phrase, place, roles, reading)
            if phrase.opener.word != "(" or not previous:
                previous = roles


def _bind(phrase: Phrase, place: int, roles: frozenset[str], reading: Reading) -> None:
    token, ledger = phrase.tokens[place], reading.ledger
    figure = token.figure
    assert figure is not None
    motion = motion_of(phrase, place)
    faults = []
    found = ((metric, fact) for metric, facts in candidates(phrase, place, roles, motion, ledger) for fact in facts)
    for metric, fact in found:
        if not figure.covers(_as_stated(fact, phrase, place, ledger)):
            continue
        fault = _unit_fault(phrase, figure, fact, metric, reading)
        if fault := fault or _sign_fault(phrase, place, motion, fact, metric, ledger):
            faults.append(fault)
            continue
        reading.bind(token, fact.findings, fact.field)
        if fact.role in ("change", "part", "gap") and _was_judged(phrase, motion, figure):
            reading.settled.add(motion)
        _keep_to(fact, metric, phrase, place, ledger)
        return
    subject, metric = subjects_at(phrase, place)[0], metrics_at(phrase, place)[0]
    fault = faults[0] if faults else _really(figure, subject, metric, ledger)
    reading.refuse(phrase, f'"{reading.words(token)}" {fault} {truth.truth(subject, metric, ledger)}')


def _keep_to(fact: Fact, metric: str, phrase: Phrase, place: int, ledger: Ledger) -> None:
    """A phrase that could be about several things is about the one that its first figure is true of."""
    token = phrase.tokens[place]
    if token.keys or token.names or is_definite(phrase, place):
        return
    if len(phrase.subjects) > 1:
        own = [subject for subject in phrase.subjects if fact.findings[0] in ledger.find(subject[0])]
        phrase.subjects = own or phrase.subjects
    if not phrase.has("metric") and fact.role != "share":
        phrase.metrics = [metric]


def _was_judged(phrase: Phrase, motion: Token, figure: Figure) -> bool:
    own = motion in phrase.tokens and not negated(phrase, phrase.tokens.index(motion))
    return own and not figure.sign and not motion.has("flat") and not _names_the_change(phrase, motion)


def _names_the_change(phrase: Phrase, motion: Token) -> bool:
    """Whether a word such as "drop" names the headline's change, as in "80 of the drop"."""
    return motion.has("noun") and motion in phrase.tokens and is_definite(phrase, phrase.tokens.index(motion))


def _as_stated(fact: Fact, phrase: Phrase, place: int, ledger: Ledger) -> float:
    """A fact in the figure's terms, which may give a ratio as a percentage, or a total as so much a day."""
    figure = phrase.tokens[place].figure
    if figure and fact.unit == "multiple" and fact.role in (*LEVELS, "ratio") and figure.unit == "percent":
        return fact.value * 100
    finding = ledger.items[fact.findings[0]]
    if not phrase.averages or not ledger.adds(finding.metric) or fact.unit == "percent" or fact.role == "ratio":
        return fact.value
    lead = phrase.earlier if phrase.earlier and "versus" in phrase.links and not phrase.mentions else phrase
    averaged = lead.has("mean") and not _is_beside_average(phrase, place)
    daily = phrase.at(phrase.step(place, 1, "metric")).has("daily") or is_daily(phrase)
    period = finding.period or (ledger.plan.baseline if fact.role == "before" else ledger.plan.period)
    if period and (daily or (averaged and lead.at(0).word == "daily")):
        return fact.value / period.days
    if not averaged:
        return fact.value
    # A sum is no average, so one that cannot be divided matches nothing.
    parts = finding.count if finding.kind in ("headline", "rest") else len(fact.findings) * (len(fact.findings) > 1)
    return fact.value / parts if parts else nan


def _is_beside_average(phrase: Phrase, place: int) -> bool:
    """Whether a figure is not the average that its phrase speaks of: "4,333 is above average"."""
    return not any(token.has("mean") for token in phrase.tokens[: place + 4]) or phrase.has("more", "less")


def _unit_fault(phrase: Phrase, figure: Figure, fact: Fact, metric: str, reading: Reading) -> str | None:
    returned = fact.unit == "multiple" and fact.role != "ratio" and any(each.has("per") for each in phrase.sentence())
    if figure.unit == "money" and (fact.unit == "money" or returned):
        ledger = reading.ledger
        currency = ledger.metric(metric).currency or ledger.currency
        if currency in figure.currencies or not (currency or reading.whole):
            return None
        return f"has the wrong currency: {f'it is {currency}' if currency else 'the data names none'}."
    bare = figure.unit == "number" and (
        fact.unit in ("money", "seconds") or (fact.unit == "multiple" and fact.role != "ratio")
    )
    hundredths = figure.unit == "percent" and fact.unit == "multiple" and fact.role in (*LEVELS, "ratio")
    if figure.unit == fact.unit or bare or hundredths or figure.stated == 0:
        return None
    return f"has the wrong unit: it is {_UNITS.get(fact.unit, 'a plain number')}."


def _sign_fault(phrase: Phrase, place: int, motion: Token, fact: Fact, metric: str, ledger: Ledger) -> str | None:
    figure = phrase.tokens[place].figure
    assert figure is not None
    if negated(phrase, place) and not phrase.has("offset"):
        return "is denied, but it is true."
    if figure.sign:
        return "has the wrong sign." if figure.sign * fact.value < 0 else None
    if fact.role in (*LEVELS, "portion"):
        return "needs its minus sign." if fact.value < 0 and figure.stated and not motion.has("down") else None
    if fact.role == "share":
        against = (
            phrase.has("offset") or "offset" in phrase.links or bool(phrase.earlier and phrase.earlier.has("offset"))
        )
        wrong = (fact.value < 0 and not against) or (fact.value > 0 and phrase.has("offset"))
        return "is on the wrong side of the change." if wrong else None
    if fact.role == "ratio":
        return None
    if motion is NOTHING and phrase.has("unknown") and not phrase.has("move", "drive", "offset"):
        return 'has no clear direction: say "rose" or "fell".'
    if _names_the_change(phrase, motion) and phrase.has("offset"):
        return None
    return "is given the wrong direction." if sign_of(motion, metric, ledger) * fact.value < 0 else None


def _really(figure: Figure, subject: Subject, metric: str, ledger: Ledger) -> str:
    """Say what an unbound figure is, since a right number in the wrong place is the usual fault."""
    known = [(subject, other) for other in dict.fromkeys((metric, *sorted(ledger.measured))) if len(subject) == 1]
    known += [((key,), f.metric) for key, f in zip(ledger.keys[:_SEARCHED], ledger.items, strict=False)]
    for whose, which in known if figure.form == "numeral" and figure.stated else ():
        for fact in ledger.facts(whose, which):
            alike = (fact.unit == "percent") == (figure.unit == "percent") or figure.unit == "points"
            if alike and fact.role != "ratio" and figure.covers(fact.value):
                return f"is misplaced: it is {truth.what(fact, which, ledger)}."
    return "matches no finding."
