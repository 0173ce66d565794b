"""Takes a question apart: "where did I leave the mug next to my lunch box?" asks for a mug, beside a lunch box."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from egomem_ros.retrieval import phrases

DEEPEST = 3  # "the pen in the cup by the lamp"

OWNER = re.compile(r"\b(?:my|his|her|our|their)\b")


@dataclass(frozen=True)
class Question:
    subject: str  # the thing alone, in the singular; empty if anything at the place is meant
    name: str = ""  # the user's name that the subject is
    every: bool = False  # all such things are wanted
    area: str = ""  # the named area that it is in
    beside: "Question | None" = None  # what it is next to, in or on
    plural: str = field(
        default="", compare=False
    )  # the subject as it was given, which may be a brand such as "Pringles"


def parse(text: str, names: Iterable[str] = (), areas: Iterable[str] = ()) -> Question:
    """Names and areas are recognised whatever their case, accents and punctuation, and come back as they were given."""
    named, places = ({_key(each): each for each in given} for given in (_meant(names, text), areas))
    if name := named.get(_key(text)):
        return Question(_bare(_words(text)), name)
    words = _words(text)
    # A name such as "take away box" may begin or end like a question, so it is looked for after each step.
    for pattern in (phrases.COURTESY, phrases.OPENING, phrases.CLOSING):
        while _key(words) not in named and (shorter := pattern.sub("", words, 1).strip()) != words:
            words = shorter
    question = _thing(words, named, places, DEEPEST)
    return question if question.subject or question.area or question.beside else Question(_words(text) or text)


def _meant(names: Iterable[str], text: str) -> list[str]:
    """Leaves out the names of another owner than the text gives, and those that only an owner would tell apart."""
    owned = [(name, "".join(OWNER.findall(_words(name))[:1]), _key(name)) for name in names]
    said = set(OWNER.findall(_words(text)))
    owned = [(name, owner, key) for name, owner, key in owned if not (owner and said) or owner in said]
    owners = Counter(key for owner, key in {(owner, key) for _, owner, key in owned if owner})
    return [name for name, owner, key in owned if not owner or owners[key] == 1]


def _thing(words: str, names: Mapping[str, str], areas: Mapping[str, str], depth: int) -> Question:
    subject = _bare(words)
    if name := names.get(_key(words)):
        return Question(subject, name)
    # The last place is tried first: in "the mug by the lamp on the desk", the desk holds both.
    splits = [(words[: cut.start()].strip(), cut, words[cut.end() :]) for cut in phrases.PLACE.finditer(words)]
    for thing, _, place in reversed(splits if depth else []):
        if area := areas.get(_key(place)):
            return replace(_thing(thing, names, areas, depth - 1), area=area)
    for thing, cut, place in splits if depth else []:
        # "Tea in a box" and "a cup with flowers on it" describe one thing.
        if _bare(place) and (cut["near"] or phrases.DEFINITE.match(place) or _key(place) in names):
            beside = _thing(place, names, areas, depth - 1)
            return replace(_thing(thing, names, areas, 0), beside=beside)
    if phrases.ANYTHING.fullmatch(subject):
        return Question("", every=True)
    one = _singular(subject)
    if one != subject:
        return Question(one, names.get(_key(one), ""), every=True, plural=subject)
    return Question(subject, every=bool(phrases.EVERY.match(words)))


def _words(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return " ".join(phrases.PUNCTUATION.sub(" ", text).split())


def _bare(words: str) -> str:
    return phrases.DETERMINERS.sub("", words)


def _key(text: str) -> str:
    """Only Latin, Greek and Cyrillic letters lose their marks. A text of punctuation alone stays as it is."""
    letters = unicodedata.normalize("NFD", _bare(_words(text)).casefold())
    return re.sub("[\u0300-\u036f]", "", letters) or text.strip()


def _singular(subject: str) -> str:
    """Changes the head of an English phrase: "red cans of soup" becomes "red can of soup"."""
    head, *rest = re.split(r"( (?:of|with|for|in|on|from|that) )", subject, maxsplit=1)
    if not phrases.ALWAYS_PLURAL.search(head):
        for ending, replacement in phrases.PLURALS:
            if (one := re.sub(ending + "$", replacement, head)) != head:
                return "".join([one, *rest])
    return subject
