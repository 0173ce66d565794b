import pytest
from hypothesis import given
from hypothesis import strategies as st

from egomem_ros.retrieval.questions import Question, parse

NAMES = "Anna's mug", "Café tin", "get well card", "box in the hall", "Bob", "???"
AREAS = "Kitchen table", "the hall"


@pytest.mark.parametrize(
    ("text", "subject"),
    [
        ("Red  MUG", "red mug"),
        ("Where did I leave my mug?", "mug"),
        ("where's the mug", "mug"),
        ("Hey, could you please bring me the red mug, thanks!", "red mug"),
        ("do you know where my wallet is?", "wallet"),
        ("Can you tell me where I put the tape?", "tape"),
        ("where did Mum put the tape", "tape"),
        ("where did my phone go?", "phone"),
        ("when did you last see the tape?", "tape"),
        ("Have you seen my keys anywhere?", "keys"),
        ("I'm looking for a pair of scissors", "scissors"),
        ("is there a wine glass?", "wine glass"),
        ("can of soup", "can of soup"),
        ("a cup with stars on it", "cup with stars on it"),
        ("tea in a box", "tea in a box"),
        ("hand cream", "hand cream"),
        ("robot vacuum", "robot vacuum"),
        ("3.5 mm cable", "3.5 mm cable"),
        ("where?", "where"),
        ("Wo habe ich meine rote Schere hingelegt?", "rote schere"),
        ("Où est l'agrafeuse ?", "agrafeuse"),
        ("¿Dónde está mi taza?", "taza"),
        ("dov'è la mia tazza?", "tazza"),
        ("где моя кружка?", "кружка"),
        ("我的杯子在哪里\N{FULLWIDTH QUESTION MARK}", "杯子"),
        ("私の鍵はどこですか", "鍵"),
    ],
)
def test_a_question_is_cut_down_to_its_subject(text, subject):
    assert parse(text, NAMES, AREAS) == Question(subject)


@pytest.mark.parametrize(
    ("text", "subject"),
    [
        ("all the cups", "cup"),
        ("where are my red boxes?", "red box"),
        ("every book", "book"),
        ("show me all of the knives", "knife"),
        ("cans of beans", "can of beans"),
        ("how many batteries do we have?", "battery"),
        ("all my glasses", "glasses"),
    ],
)
def test_plurals_ask_for_every_one(text, subject):
    assert parse(text) == Question(subject, every=True)


def test_a_plural_is_kept_too_as_it_may_be_a_brand():
    assert parse("where are the Skittles?").plural == "skittles"


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("form", ["{}", "where is {}?", "Please fetch my {} for me"])
def test_a_name_is_recognised_inside_a_question(name, form):
    assert parse(form.format(name.upper()), NAMES, AREAS).name == (name if name != "???" or form == "{}" else "")


def test_a_name_needs_no_accents_and_is_no_mere_part_of_a_description():
    assert parse("the cafe tin", NAMES).name == "Café tin"
    assert [parse(text, NAMES).name for text in ("mug", "Bob's hat", "lid of Anna's mug")] == ["", "", ""]


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("the mug next to the lunch box", Question("mug", beside=Question("lunch box"))),
        ("the pen that is in Anna's mug", Question("pen", beside=Question("anna's mug", "Anna's mug"))),
        ("the mug on the kitchen table", Question("mug", area="Kitchen table")),
        ("is Bob in the hall?", Question("bob", "Bob", area="the hall")),
        ("cups by the lamp on the kitchen table", Question("cup", "", True, "Kitchen table", Question("lamp"))),
        ("what's on the kitchen table?", Question("", every=True, area="Kitchen table")),
        ("what is next to my phone?", Question("", every=True, beside=Question("phone"))),
        ("die Tasse neben dem Buch", Question("tasse", beside=Question("buch"))),
        ("pen in the cup by the lamp", Question("pen", beside=Question("cup", beside=Question("lamp")))),
    ],
)
def test_places_are_taken_out(text, question):
    assert parse(text, NAMES, AREAS) == question


@given(st.lists(st.sampled_from(["where", "is", "the", "on", "near", "all", "?", "Bob", "s"]) | st.text(), min_size=1))
def test_any_text_asks_for_something(words):
    if (text := " ".join(words)).strip():
        question = parse(text, NAMES, AREAS)
        assert question.subject or question.name or question.area or question.beside


@pytest.mark.parametrize(
    ("text", "names", "meant"),
    [
        ("where are my pills?", ["my pills", "her pills"], "my pills"),
        ("where are her pills?", ["her pills", "my pills"], "her pills"),
        ("where are her pills?", ["my pills"], ""),
        ("the pills", ["my pills"], "my pills"),
        ("pills", ["my pills", "her pills"], ""),
        ("where are my pills?", ["her pills", "pills"], "pills"),
        ("where are the pills?", ["pills", "her pills"], "pills"),
        ("her pills next to my cup", ["my pills", "my cup"], ""),
        ("her mugs", ["my mug"], ""),
        ("where is the rosé?", ["rosé", "rose"], "rosé"),
        ("where is the rose?", ["rosé", "rose"], "rose"),
    ],
)
def test_a_name_of_another_owner_is_never_the_answer(text, names, meant):
    assert parse(text, names).name == meant
