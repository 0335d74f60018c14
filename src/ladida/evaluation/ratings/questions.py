"""What raters are asked: the scales of both papers' studies, and the page of instructions."""

from collections.abc import Sequence
from dataclasses import dataclass

WORST, BEST = 1, 5


@dataclass(frozen=True, slots=True)
class Scale:
    question: str
    levels: tuple[str, str, str, str, str]  # from worst to best
    needs_reference: bool = False


SCALES = {
    "story_like": Scale(
        "How well does the text work as a story?",
        (
            "No story: the sentences wander, and are hard to follow.",
            "It stays on a subject, but you cannot say what happens.",
            "You can guess at a plot, despite mixed-up names, repetition or wrong words.",
            "The plot is clear, with only an odd slip of that kind.",
            "A whole story that makes sense, with the right names and words throughout.",
        ),
    ),
    "style_similarity": Scale(
        "How close is the text to the reference beside it in tone, layout and length of sentences? Ignore the subject.",
        ("Nothing in common.", "More different than alike.", "Partly alike.", "Largely alike.", "Very much alike."),
        needs_reference=True,
    ),
    "global_coherence": Scale(
        "How well does the text hold together from its start to its end?",
        (
            "Its parts have nothing to do with each other.",
            "It often loses its subject or contradicts itself.",
            "There is a thread, with clear breaks.",
            "It follows one thread, with small lapses.",
            "Every part belongs, and follows from what came before.",
        ),
    ),
    "overall_quality": Scale(
        "All things considered, how good is the writing?", ("Very poor.", "Poor.", "Fair.", "Good.", "Very good.")
    ),
}

STUDIES = {"ladida": ("story_like", "style_similarity"), "outline": ("global_coherence", "overall_quality")}

_TASK = f"""How to fill in your sheet

Open it in a spreadsheet and turn on text wrapping. Each row holds one text; a long one goes on in the next column.
Read the text, then answer each question below in its column, with a whole number from {WORST} (worst) to {BEST} (best).
Leave a cell empty if you cannot judge. Work alone, and do not change the id column.
An apostrophe at the very start of a cell is not part of the text.
When you have finished, save the sheet as "CSV UTF-8" and send it back.
"""


def instructions(scales: Sequence[str]) -> str:
    """The page that goes to every rater with their sheet."""
    lines = [_TASK]
    for name in scales:
        lines.append(f"{name}: {SCALES[name].question}")
        lines += [f"  {value}  {level}" for value, level in enumerate(SCALES[name].levels, WORST)]
        lines.append("")
    return "\n".join(lines)
