"""Cuts tokens into sentences and phrases."""

from collections.abc import Iterator

from whyso.domain.claims.compounds import compound
from whyso.domain.claims.echoes import spell_out
from whyso.domain.claims.ledger import Ledger
from whyso.domain.claims.model import ENDING, NO_TAGS, NOTHING, Phrase, Token
from whyso.domain.claims.senses import settle
from whyso.domain.claims.usual import relate


def cut(tokens: list[Token], ledger: Ledger) -> list[list[Phrase]]:
    return list(_cut(spell_out(compound(settle(relate(tokens), ledger), ledger))))


def _cut(tokens: list[Token]) -> Iterator[list[Phrase]]:
    sentence: list[Phrase] = []
    phrase = Phrase(NOTHING)
    for place, token in enumerate([*tokens, Token(0, 0, ".", frozenset({"stop"}))]):
        if token.tags.isdisjoint(ENDING) or not _breaks(token, tokens[place + 1 : place + 2]):
            phrase.tokens.append(token)
            continue
        links = token.tags if phrase.tokens else phrase.links | token.tags
        if phrase.tokens:
            _close(phrase, sentence)
        if "stop" in token.tags and sentence:
            yield sentence
            sentence = []
        phrase = Phrase(NOTHING) if "stop" in token.tags else Phrase(token, links=links)


def _close(phrase: Phrase, sentence: list[Phrase]) -> None:
    phrase.tags = NO_TAGS.union(*[token.tags for token in phrase.tokens])
    phrase.words = {token.word for token in phrase.tokens}
    phrase.mentions = phrase.places("segment")
    phrase.averages = phrase.has("mean", "daily") or bool(sentence and sentence[-1].averages)
    if sentence:
        phrase.earlier, sentence[-1].later = sentence[-1], phrase
    sentence.append(phrase)


def _breaks(token: Token, following: list[Token]) -> bool:
    if token.word in ("since", "after", "as", "following") and following and following[0].has("date"):
        return False
    if token.word == "as":
        # "twice as many clicks as Generic": the first "as" belongs to the amount.
        return not (following and following[0].word in ("many", "much", "high", "large", "big", "fast", "expensive"))
    return True
