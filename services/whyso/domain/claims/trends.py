"""Checks what is said of every step of a trend: "rose every month until October", "stayed above 3,000"."""

from itertools import pairwise

from whyso.domain.claims import truth
from whyso.domain.claims.ledger import Ledger
from whyso.domain.claims.model import Key, Phrase
from whyso.domain.claims.motions import sign, sign_of
from whyso.domain.claims.reading import Reading
from whyso.domain.claims.references import metrics_at, negated

_STEPS = ("day", "week", "month", "quarter", "year", "single")
_STAYING = ("stayed", "remained", "held", "always", "never")


def is_said_of_every_step(phrase: Phrase, ledger: Ledger) -> bool:
    if not ledger.plan.grain or ledger.plan.by:
        return False
    each = any(phrase.at(at + 1).word in _STEPS for at in phrase.places("every"))
    return each or phrase.has("steadily") or phrase.says("each day")


def check_every_step(phrase: Phrase, place: int, reading: Reading) -> None:
    ledger, word, metric = reading.ledger, phrase.tokens[place], metrics_at(phrase, place)[0]
    way = sign_of(word, metric, ledger)
    excepted = _excepted(phrase)
    levels = [(key, ledger.level(key, metric) or 0) for key in _span(phrase, ledger)]
    broken = [key for (_, one), (key, two) in pairwise(levels) if sign(two - one) != way]
    if (set(broken) != excepted) != negated(phrase, place):
        known = truth.truth((broken[0],), metric, ledger) if broken else ""
        reading.refuse(phrase, f'"{reading.words(word)}" is not what happened at every step. {known}'.strip())


def bind_limit(phrase: Phrase, place: int, reading: Reading) -> bool:
    """Judge a figure that every row is said to be above or below. False if it is no such figure."""
    ledger, token = reading.ledger, phrase.tokens[place]
    figure = token.figure
    assert figure is not None
    side = (figure.low == figure.stated) - (figure.high == figure.stated)
    staying = bool(ledger.plan.grain) and any(word.word in _STAYING for word in phrase.tokens[:place])
    if not side or figure.form != "numeral" or not (staying or is_said_of_every_step(phrase, ledger)):
        return False
    metric = metrics_at(phrase, place)[0]
    facts = [fact for key in _span(phrase, ledger) if (fact := ledger.fact(key, metric, "now"))]
    if not facts or figure.unit not in ("number", facts[0].unit):
        return False
    if any(word.word == "never" for word in phrase.tokens[:place]):
        side = -side
        reading.settled.update(phrase.tokens[:place])
    nearest = min(facts, key=lambda fact: side * fact.value)
    if side * (nearest.value - figure.stated) < 0:
        known = truth.truth((ledger.keys[nearest.findings[0]],), metric, ledger)
        reading.refuse(phrase, f'"{reading.words(token)}" does not hold throughout. {known}')
    else:
        reading.bind(token, nearest.findings[:1], "value")
    return True


def _span(phrase: Phrase, ledger: Ledger) -> list[Key]:
    """The rows, in order, between the periods that the phrase names."""
    rows = ledger.steps()
    first, last = 0, len(rows)
    for place in phrase.mentions if not phrase.has("exclude") else ():
        for key in (key for key in phrase.tokens[place].keys if key in rows):
            if phrase.at(place - 1).word in ("to", "until", "through") or first:
                last = rows.index(key) + 1
            elif place != phrase.mentions[-1] or key == phrase.tokens[place].keys[0]:
                first = rows.index(key)
            else:
                last = rows.index(key) + 1
    return rows[first:last]


def _excepted(phrase: Phrase) -> set[Key]:
    """The rows after "except"."""
    sides = [each for each in (phrase, phrase.later) if each and each.has("exclude")]
    return {key for each in sides for place in each.mentions for key in each.tokens[place].excepted}
