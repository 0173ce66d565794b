"""Recognises the user's names for things and places in the words of a question."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from egomem_ros.retrieval import phrases

_OWNER = re.compile(r"\b(?:my|his|her|our|their)\b")


class Names:
    """Case, accents, punctuation and articles do not matter, unless they tell two names apart. The owner does."""

    def __init__(self, names: Iterable[str]) -> None:
        self._alike: dict[str, list[str]] = defaultdict(list)
        for name in names:
            self._alike[_key(name)].append(name)

    def __contains__(self, words: str) -> bool:
        return bool(self.find(words))

    def find(self, words: str) -> str:
        """Returns the name as it was given, or "" if there is none, or if only an owner would tell which is meant."""
        alike, owner = self._alike.get(_key(words), []), _owner(words)
        own, plain = ([name for name in alike if _owner(name) == wanted] for wanted in (owner, ""))
        # "The pills" may be "my pills", while nobody else has any.
        anyones = alike if not owner and len(set(map(_owner, alike))) == 1 else []
        return max(own or plain or anyones, key=lambda name: _likeness(name, words), default="")


def plain_words(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return " ".join(phrases.PUNCTUATION.sub(" ", text).split())


def bare(words: str) -> str:
    return phrases.DETERMINERS.sub("", words)


def _owner(text: str) -> str:
    found = _OWNER.search(plain_words(text))
    return found[0] if found else ""


def _likeness(name: str, words: str) -> tuple[bool, bool]:
    return name.casefold().split() == words.casefold().split(), bare(plain_words(name)) == bare(plain_words(words))


def _key(text: str) -> str:
    """Only Latin, Greek and Cyrillic letters lose their marks. A text of punctuation alone stays as it is."""
    letters = unicodedata.normalize("NFD", bare(plain_words(text)).casefold())
    return re.sub("[\u0300-\u036f]", "", letters) or text.strip()
