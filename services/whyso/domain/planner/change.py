"""Whether a question is about a change, which way it says things went, and whether it asks why."""

from whyso.domain.planner.filters import Pick
from whyso.domain.planner.reading import Direction, Reading
from whyso.domain.planner.terms import COMPARATIVES, MOVES, RANKING, NoPlan, Term, Terms, use

_DIRECTIONS: dict[str, Direction] = {
    "rose": "rose", "gainers": "rose", "more": "rose", "high": "rose", "fell": "fell", "losers": "fell",
    "less": "fell", "low": "fell", "improved": "improved", "better": "improved", "worsened": "worsened",
    "worse": "worsened",
}  # fmt: skip


def read_change(terms: Terms, reading: Reading, picks: list[Pick], compared: bool) -> None:
    moves = terms.take(*MOVES)
    if terms.take("unusual"):
        # "Unusually high" and "odd spikes" are checked in both directions.
        use(*terms.of("high", "low", "why"))
        reading.unusual = reading.change = True
        return
    moved = bool(moves) or reading.against is not None
    drove = terms.take("drove")
    asks_amount = bool(reading.by or terms.of("count", "how_much", "share", *RANKING) or reading.trend)
    asks_why = terms.take("why") + (_read_parts_of_change(terms, reading, picks) if moves else [])
    if moved or reading.by or compared:
        asks_why += [cue for cue in terms.take("whence") if moved]
    reading.why = bool(asks_why) or bool(drove and (moved or not (asks_amount or _subject(drove, picks))))
    if reading.why:
        _read_suspects(terms, drove, reading, picks)
    if reading.why and compared and not moved:
        reading.why = False
        reading.caveats.append("The figures show how the segments differ, but not why.")
    if not moved and not (reading.by or reading.trend) and len(reading.measures) < 2:
        moved = bool(terms.free("compare"))
    reading.change = reading.why or moved
    use(*terms.of("compare"), *(link for link in terms.of("versus") if _joins_columns(link)))
    if not reading.change:
        return
    moves += [] if compared else terms.take("high", "low", *COMPARATIVES)
    _read_direction(terms, sorted(moves, key=lambda term: term.start), reading)


def _read_parts_of_change(terms: Terms, reading: Reading, picks: list[Pick]) -> list[Term]:
    """ "What percent did it grow?" asks for no share. "How much of the drop was mobile?" asks why."""
    asking = []
    for cue in terms.free("share"):
        of = cue.after.kind == "of" or cue.text.lower().endswith(" of")
        if of and cue.next("of", "metric", "period").kind in MOVES and not cue.next("of").plural:
            _split_by(
                [pick for pick in picks if pick.term.previous("for").kind in ("is", "because", "by")], reading, picks
            )
            use(cue, *terms.of("because"))
            asking.append(cue)
        elif not of and cue.word.startswith(("%", "p")) and cue.before.kind != "value":
            use(cue)
    return asking


def _joins_columns(link: Term) -> bool:
    kinds = {link.previous("period").kind, link.next("total").kind}
    return kinds in ({"metric"}, {"dataset"})


def _subject(drove: list[Term], picks: list[Pick]) -> list[Pick]:
    """The values said to drive something: "did mobile drive", "driven by mobile"."""
    subjects = [cue.previous("dimension", "is") for cue in drove]
    subjects += [cue.next("by", "dimension") for cue in drove if cue.after.kind == "by" or cue.kind == "because"]
    return [pick for pick in picks if pick.term in subjects and pick.term.before.kind != "for"]


def _read_suspects(terms: Terms, drove: list[Term], reading: Reading, picks: list[Pick]) -> None:
    """ "Did mobile cause the drop?" is about the whole drop, so mobile is no filter."""
    blamed = [cue for cue in terms.free("because") if cue.next("dimension").kind == "value"]
    blamed += [
        cue for cue in terms.of("why") if cue.text.lower().startswith(("cause", "causing", "to blame", "behind"))
    ]
    use(*blamed)
    suspects = _subject([*drove, *blamed], picks)
    suspects += [pick for cue in blamed for pick in picks if pick.term is cue.next("dimension") and cue.kind != "why"]
    _split_by(suspects, reading, picks)


def _split_by(suspects: list[Pick], reading: Reading, picks: list[Pick]) -> None:
    for dimension in dict.fromkeys(pick.dimension for pick in suspects):
        picks[:] = [pick for pick in picks if pick.dimension != dimension]
        reading.by += [] if dimension in reading.by else [dimension]


def _read_direction(terms: Terms, moves: list[Term], reading: Reading) -> None:
    ways = [_DIRECTIONS[term.kind] for term in moves if term.kind in _DIRECTIONS]
    either = len(set(ways)) > 1 and len(reading.measures) < 2
    way = ways[0] if ways and not either else None
    if way and len(reading.measures) > 1:
        _lead_with_what_moved(next(term for term in moves if term.kind in _DIRECTIONS), reading)
    ranked = terms.of("movers", "gainers", "losers", "fastest", *RANKING)
    if reading.why:
        reading.direction = way
        # "Why did conversions drop 20%?" The answer states the true size.
        use(*(size for term in moves if (size := term.next("by", "metric", "of")).kind == "number"))
        use(*(term.before for term in moves if term.before.kind == "number" and term.before.mark == "%"))
    elif reading.by and (ranked or terms.of("which") or not terms.of("by", "per", "each", "versus", "split")):
        if len(set(ways)) > 1 and not either:
            raise NoPlan("unsupported", "Segments are ranked by the change in one metric. Ask about each in turn.")
        reading.movement = way
        reading.rank = "moved" if way is None and (ranked or terms.of("which")) else None
    elif terms.of("how_much"):
        reading.direction = way
    if ranked and not reading.by and not reading.trend:
        reading.why = True


def _lead_with_what_moved(move: Term, reading: Reading) -> None:
    """In "spend for campaigns whose clicks fell", the direction is that of clicks."""
    after = move.next("for", "of", "value")
    owner = after if after.kind == "metric" and not after.pause else move.previous("is", "value", "for", "period")
    if owner.measure and not (owner.before.kind == "and" and owner.before.before.kind == "metric"):
        reading.measures.sort(key=lambda measure: measure is not owner.measure)
