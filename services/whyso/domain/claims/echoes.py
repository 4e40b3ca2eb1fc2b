"""Gives its verb to a clause that borrows one: "Brand fell, and so did Generic", "Brand fell, unlike Generic"."""

from whyso.domain.claims.model import ENDING, NOTHING, Token

_ECHOES = frozenset({"did", "didn't", "like", "unlike"})
_NOT = frozenset({"not"})


def spell_out(tokens: list[Token]) -> list[Token]:
    """Each echo becomes the word of direction that it stands for, so that it is checked as that word would be."""
    for place in reversed([place for place, token in enumerate(tokens) if token.word in _ECHOES]):
        token = tokens[place]
        before = tokens[place - 1] if place else NOTHING
        after, second = [*tokens[place + 1 : place + 3], NOTHING, NOTHING][:2]
        if _is_echo(before, token, after, second) and (way := _way_before(tokens, place)):
            spelt = after.word == "not"
            denial = [Token(token.start, token.end, "", _NOT)] * (spelt or token.word in ("didn't", "unlike"))
            tokens[place : place + 1 + spelt] = [*denial, Token(token.start, token.end, token.word, way)]
    return tokens


def _is_echo(before: Token, token: Token, after: Token, second: Token) -> bool:
    if token.word in ("like", "unlike"):
        return before.has("comma") and after.has("segment") and _ends(second)
    if before.word in ("so", "as", "nor", "neither"):
        return after.has("segment") or (after.word == "the" and second.has("segment"))
    return before.has("segment") and _ends(second if after.word in ("not", "too") else after)


def _ends(token: Token) -> bool:
    return token is NOTHING or bool(token.tags & ENDING)


def _way_before(tokens: list[Token], place: int) -> frozenset[str]:
    """The direction of the sentence's last verb. What is like or unlike a denial is left unread."""
    for at in range(place - 1, -1, -1):
        if tokens[at].has("stop", "drive", "offset"):
            break
        if (way := tokens[at].tags & {"up", "down"}) and not tokens[at].has("noun"):
            denied = any(token.has("not") for token in tokens[max(at - 2, 0) : at])
            return frozenset() if denied and tokens[place].word.endswith("like") else way
    return frozenset()
