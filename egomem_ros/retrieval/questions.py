"""Takes a question apart: "where did I leave the mug next to my lunch box?" asks for a mug, beside a lunch box."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from egomem_ros.retrieval import phrases
from egomem_ros.retrieval.names import Names, bare, plain_words

DEEPEST = 3  # "the pen in the cup by the lamp"


@dataclass(frozen=True)
class Question:
    subject: str  # the thing alone, in the singular; empty if anything at the place is meant
    name: str = ""  # the user's name that the subject is
    every: bool = False  # all such things are wanted
    area: str = ""  # the named area that it is in
    beside: "Question | None" = None  # what it is next to, in or on
    plural: str = field(default="", compare=False)  # the subject as given, which may be a brand such as "Pringles"


def parse(text: str, names: Iterable[str] = (), areas: Iterable[str] = ()) -> Question:
    """Names and areas are recognised whatever their case, accents and punctuation, and come back as they were given."""
    named, places = Names(names), Names(areas)
    if name := named.find(text):
        return Question(bare(plain_words(text)), name)
    words = plain_words(text)
    # A name such as "take away box" may begin or end like a question, so it is looked for after each step.
    for pattern in (phrases.COURTESY, phrases.OPENING, phrases.CLOSING):
        while words not in named and (shorter := pattern.sub("", words, 1).strip()) != words:
            words = shorter
    question = _thing(words, named, places, DEEPEST)
    return question if question.subject or question.area or question.beside else Question(plain_words(text) or text)


def _thing(words: str, names: Names, areas: Names, depth: int) -> Question:
    subject = bare(words)
    if name := names.find(words):
        return Question(subject, name)
    # The last place is tried first: in "the mug by the lamp on the desk", the desk holds both.
    splits = [(words[: cut.start()].strip(), cut, words[cut.end() :]) for cut in phrases.PLACE.finditer(words)]
    for thing, _, place in reversed(splits if depth else []):
        if area := areas.find(place):
            return replace(_thing(thing, names, areas, depth - 1), area=area)
    for thing, cut, place in splits if depth else []:
        # "Tea in a box" and "a cup with flowers on it" describe one thing.
        if bare(place) and (cut["near"] or phrases.DEFINITE.match(place) or place in names):
            beside = _thing(place, names, areas, depth - 1)
            return replace(_thing(thing, names, areas, 0), beside=beside)
    if phrases.ANYTHING.fullmatch(subject):
        return Question("", every=True)
    one = _singular(subject)
    if one != subject:
        return Question(one, names.find(words.removesuffix(subject) + one), every=True, plural=subject)
    return Question(subject, every=bool(phrases.EVERY.match(words)))


def _singular(subject: str) -> str:
    """Changes the head of an English phrase: "red cans of soup" becomes "red can of soup"."""
    head, *rest = re.split(r"( (?:of|with|for|in|on|from|that) )", subject, maxsplit=1)
    if not phrases.ALWAYS_PLURAL.search(head):
        for ending, replacement in phrases.PLURALS:
            if (one := re.sub(ending + "$", replacement, head)) != head:
                return "".join([one, *rest])
    return subject
