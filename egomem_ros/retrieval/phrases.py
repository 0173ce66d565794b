"""The words around a thing's name in a question, as patterns for lower-case text without punctuation.

They cover English, German, Dutch, French, Spanish, Italian, Portuguese, Russian, Chinese and Japanese.
"""

import re


def _any(text: str) -> str:
    """Takes patterns that are parted by commas."""
    return "(?:" + "|".join(each.strip() for each in text.split(",")) + ")"


_DEFINITE = _any(
    """the, my, our, your, his, her, their, that, this, those, these, der, die, das, den, dem,
    de, het, mijn, le, la, les, mon, ma, mes, el, los, las, mis?, il, lo, gli, mi[oae], miei, os?, meus?, minhas?,
    (?:mein|unser)(?:e[nmrs]?)?, мо[йяёеию]"""
)
_EVERY = _any("all(?: of)?, every, each, both, alle, tous, toutes, tod[oa]s, tutt[ie], все")
_INDEFINITE = _any("an?, as, i, any, some, (?:a )?pair of, ein(?:e[nm]?)?, een, un[eao]?, uma?")

PUNCTUATION = re.compile(r"[?!,;:\"¿¡“”«»。、]|\.(?!\w)")
DEFINITE = re.compile(rf"{_DEFINITE} |l'|我的|私の")
EVERY = re.compile(rf"{_EVERY} |所有")
DETERMINERS = re.compile(rf"^(?:(?:{_EVERY}|{_DEFINITE}|{_INDEFINITE}) |l'|所有的?|我的|私の)+(?=.)")
ANYTHING = re.compile(_any("what, (?:any|every|some)thing, things?, objects?, items?, stuff, all, was, "))

COURTESY = re.compile(
    "^"
    + _any(
        """hey, hi, hello, ok(?:ay)?, please, so, robot(?= (?:where|please|can|find|bring)),
        (?:can|could|would|will) you, do you (?:know|remember|recall), (?:tell|remind) me(?= wh), help me(?: to)?,
        any idea, i wonder, i forg[eo]t, bitte, kannst du, por favor, s'il (?:te|vous) pla[iî]t"""
    )
    + " "
)
_PUT = "(?:last )?(?:leave|left|put|place|placed|see|saw|seen|keep|kept|find|drop|dropped|set|have|had|get)"
OPENING = re.compile(
    "^"
    + _any(
        rf"""(?:where|when)(?:'d| \w+)?(?: \w+)? (?:i|we|you|he|she|they|someone|somebody)(?:'ve)?(?: have)? {_PUT},
        where (?:did|has|have) (?:\w+ )+?(?:leave|left|put), in which room (?:is|are), what happened to,
        which, how many, (?:where|when)(?: on earth| exactly)?(?:'s|'re|s)?(?: (?:is|are|was|were|did|has|have))?,
        what(?:'s| is| are| was| lies| stands)?(?: there)?(?= (?:on|in|at|next|near|by|beside|under|behind|close)),
        (?:have|did|do|has) (?:you|we|i|any(?:one|body)) (?:seen?|have|got|find|found|notice|noticed|spot|spotted),
        (?:is|are) there, is, are, i(?:'m| am) (?:looking|searching) for, (?:look|looking|search|searching) for,
        i(?:'ve| have)? (?:lost|misplaced|need|want|would like), i'd like, i (?:can't|cannot|can not) find,
        (?:go|come)(?: and| to)?, (?:take|lead|guide) me to, pick up, point (?:to|at), (?:hand|pass) (?:me|us),
        (?:find|locate|fetch|bring|get|grab|show|give|list)(?: me| us)?,
        wo (?:ist|sind|liegt|liegen|steht|stehen|habe? ich|finde ich), (?:bring|hol|gib|zeig)e? mir,
        finde, (?:ich )?suche, hast du, waar (?:is|zijn|ligt|staat|heb ik), (?:breng|geef) (?:me|mij), zoek,
        o[uù] (?:est|sont|se trouve(?:nt)?|ai-je (?:mis|laissé|posé)), (?:apporte|donne|montre)z?[- ]moi,
        (?:je )?cherche, trouve, d[oó]nde (?:est[aá]n?|dej[eé]|puse|he dejado), tr[aá]eme, dame, busc[ao], encuentra,
        dov'[eè], dove (?:[eè]|sono|si trova|ho (?:messo|lasciato)), portami, trova, cerc[ao],
        onde (?:est[aá]|est[aã]o|fica|(?:eu )?deixei), cad[eê], traga(?:-me)?, encontre,
        где(?: я оставила?)?, найди, принеси(?: мне)?"""
    )
    + " |^(?:请问|请|帮我|给我|找一下|找到|找|拿)"
)
CLOSING = re.compile(
    "(?:^| )"
    + _any(
        """please, thanks, thank you, for (?:me|us), to me, (?:right )?now, again, today, yesterday, earlier,
        this morning, last(?: time| night| seen)?, lately, recently, (?:any|some)where, around, (?:over )?t?here,
        is, are, was, were, go, gone, went, at, located, do (?:i|we|you) (?:have|see), have you seen,
        (?:hin)?gelegt, gelassen, gesehen, bitte, gelaten, gelegd, por favor, per favore, s'il (?:te|vous) pla[iî]t"""
    )
    + "$|(?:放?在哪[里儿]?[了呢]?|はどこ.*|を(?:探|持って|取って).*)$"
)
_NEAR = _any(
    """next to, beside, near(?: to)?, close(?:st)? to, nearest(?: to)?, behind, in front of, on top of,
    (?:on|to) the (?:left|right) of, (?:left|right) of, neben, naast, [aà] c[oô]t[eé] d[eu], pr[eè]s d[eu],
    (?:al|ao) lado d(?:el?|[oa]), junto al?, cerca del?, perto d[oa], (?:accanto|vicino) a(?:l|lla)?, рядом \u0441,
    возле"""
)
_AT = _any(
    "on, in, inside, at, by, from, under(?:neath)?, below, above, auf, im, am, bei, unter, op, sur, dans, sous, "
    "en, sobre, sul(?:la)?, nel(?:la)?, n[oa], на, в"
)
_WHICH = r"(?:(?:that|which)(?:'s| is| are| was| were| i left| i put) |(?:is|are|lying|standing) )?"
PLACE = re.compile(rf"(?:^| ){_WHICH}(?:(?P<near>{_NEAR})|{_AT}) ")

# English nouns that name one thing, or end in s by chance.
ALWAYS_PLURAL = re.compile(
    r"(?:ss|us|is|'s|\d+s|\b\w?\w?s)$|"
    + _any(
        """glasses, spectacles, goggles, binoculars, scissors, shears, pliers, tongs, tweezers, clippers, cutters,
        callipers, headphones, earphones, earbuds, airpods, keys, trousers, pants, jeans, shorts, clothes,
        scales, chopsticks, grapes, chips, crisps, noodles, oats, flakes, pills, cards, flowers, lens, thermos, canvas,
        atlas"""
    )
    + "$"
)
PLURALS = (
    ("(kni|li|wi)ves", r"\1fe"),
    ("(shel|loa|lea|scar)ves", r"\1f"),
    ("mice", "mouse"),
    ("(cook|brown|smooth|hood|bean|mov|\\bt|\\bp)ies", r"\1ie"),
    ("ies", "y"),
    ("(ss|x|ch|sh|ato|ango|bus|lens)es", r"\1"),
    ("s", ""),
)
