"""Words of the lexicon whose part depends on their neighbours."""

from itertools import pairwise

from whyso.domain.planner.terms import EMPHASIS, FUNCTION_WORDS, MOVES, SETTING_WORDS, TAKE_US, Term, Terms

_PHRASAL = frozenset({"break", "split", "sum", "add", "pull"})
_CLOSING = ("edge", "for", "by", "period", "and", "versus")


def settle_cues(terms: Terms) -> list[Term]:
    settled = []
    shouting = not any(term.text.islower() for term in terms.all)
    verb = next((term for term in terms.all if term.kind != "metric" and term.text.lower() in _PHRASAL), None)
    for before, term in pairwise([Term("edge"), *terms.all]):
        word = term.text.lower()
        # "Higher than" is a threshold only before a number. Before a segment or a period it compares.
        if term.kind in ("<", ">") and word.endswith(("than", "above", "below")) and term.after.kind != "number":
            settled.append(Term("more" if term.kind == ">" else "less", term.text.split()[0], term.start, term.gap))
            term.kind, term.gap = "than", " "
        elif verb and word in ("up", "down") and _ends_verb(verb, term):
            term.kind = "filler"
        elif _has_meaning(before, term, terms) or (term.kind != "value" and _is_code(before, term, shouting)):
            term.kind = "unknown"
        elif word == "but" and term.after.kind == "value" and terms.says("all", "every", "any", "each", "everything"):
            term.kind = "not"
        elif term.kind == "unusual" and terms.of("why") and not terms.says("any", "anything"):
            term.kind = "change"
        else:
            term.kind = _kind(term, word)
        settled.append(term)
    return settled


def _ends_verb(verb: Term, particle: Term) -> bool:
    """ "Break spend down by channel" is about no fall."""
    return verb.start < particle.start and (
        verb.text.lower() == "break"
        or particle.before.kind == "it"
        or (verb.text.lower() == "split" and particle.after.kind == "by")
    )


def _has_meaning(before: Term, term: Term, terms: Terms) -> bool:
    """Whether a word that is usually filler says something here."""
    word, after = term.word, term.after
    if term.kind != "filler" or word in FUNCTION_WORDS:
        return False
    beside = after.start == term.start + len(term.text) + 1
    if word in EMPHASIS and beside and after.kind in ("metric", "dimension", "loose"):
        ranked = after.after.kind == "by" and after.after.after.kind == "metric"
        return not (ranked or terms.of("why", "drove", *MOVES))
    return (word in ("like", "even") and beside and after.kind == "value") or _is_noun(before, term)


def _is_noun(before: Term, term: Term) -> bool:
    """In "cost per result" and "spend on performance" the word names something, which the data may lack."""
    listed = before.kind == "and" and before.before.kind == "metric"
    asked_for = (listed or before.kind in ("per", "by")) and before.text.lower() != "across"
    selects = before.kind in ("for", "not") and before.text.lower() != "to" and term.text.lower() not in SETTING_WORDS
    return (asked_for or selects) and term.after.kind in _CLOSING


def _is_code(before: Term, term: Term, shouting: bool) -> bool:
    """ "US" and "IT" are names even where the data has no such value, so they must not pass as pronouns."""
    word = term.text.lower()
    if word == "us":
        return before.text.lower() not in (*TAKE_US, "for", "to") or (term.text.isupper() and not shouting)
    grammar = term.kind in ("filler", "it", "for", "is", "no") and word != "ok"
    return grammar and len(word) == 2 and term.text.isupper() and not shouting


def _kind(term: Term, word: str) -> str:
    before, after = term.before.kind, term.after.kind
    if (
        term.kind in ("lowest", "highest")
        and word.startswith(("min", "max"))
        and after == "number"
        and before != "edge"
    ):
        return ">=" if term.kind == "lowest" else "<="
    if word in ("where's", "where're", "where'd"):
        return "whence"
    if word == "btw" and "edge" in (before, after):
        return "filler"
    if term.kind == "no" and (before, after) == ("why", "metric"):
        return "fell"
    if term.kind == "<" and word == "under" and after in ("value", "dimension"):
        return "for"
    if word in ("drop", "dropping") and after in ("value", "unknown") and before in ("edge", "and", "but"):
        return "not"
    if word == "v" and after == "number" and not term.after.gap:
        return "unknown"
    if word == "x" and term.kind == "unknown" and before == after == "dimension":
        return "and"
    if term.kind == "over" and before == after == "metric":
        return "per"
    return term.kind
