import random

from hypothesis import given, settings
from hypothesis import strategies as st

from ladida.documents.duplicates import groups
from ladida.documents.markdown import parse

STORY = (
    "{0} found a kite behind the shed. {0} mended its torn tail with blue tape. "
    "On Sunday the wind rose, so {0} climbed the hill. It flew until dusk. {0} walked home tired."
)
TOWN = (
    "{} is a town whose last count found {} people in {} homes and {} families. "
    "Of those homes, {} had children, {} held couples and {} stood empty. The median age was {}."
)


def grouped(texts):
    return groups([parse(text) for text in texts])


def test_case_spacing_and_a_changed_name_make_no_new_document():
    story = STORY.format("Mira")
    texts = ["It rained.", story, story.upper().replace(" ", "\n "), STORY.format("Tomas"), "it  rained ."]
    assert grouped(texts) == [0, 1, 1, 1, 0]


def test_a_changed_name_in_a_script_without_spaces():
    story = "{0}在棚子后面找到一只风筝。{0}用蓝色胶带补好了尾巴。星期天起风了，他爬上山坡，一直放到黄昏才回家。"
    assert grouped([story.format("小明"), "停止了。恢复了。", story.format("阿强")]) == [0, 1, 0]


def test_a_shared_template_is_not_duplication():
    rng = random.Random(0)
    towns = [TOWN.format(f"Town{n}", *rng.sample(range(10_000), 7)) for n in range(300)]
    assert grouped(towns) == list(range(300))


def test_the_same_words_in_another_order_are_not_duplicates():
    story = STORY.format("Mira")
    assert grouped([story, " ".join(reversed(story.split()))]) == [0, 1]


def test_planted_copies_are_found_among_many():
    rng = random.Random(0)
    originals = [[f"w{rng.randrange(2000)}" for _ in range(40)] for _ in range(500)]
    copies = [["Ana" if word == words[5] else word for word in words] for words in originals]
    assert grouped(map(" ".join, originals + copies)) == list(range(500)) * 2


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.text("ab .\n停", max_size=12), max_size=12))
def test_each_group_is_named_by_its_first_member(texts):
    found = grouped(texts + texts)
    assert found[: len(texts)] == found[len(texts) :]
    assert all(first <= index and found[first] == first for index, first in enumerate(found))
