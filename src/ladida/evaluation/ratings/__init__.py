"""Blind rating by people: `prepare` makes the sheets, `score` takes them back."""

from ladida.evaluation.ratings.design import prepare
from ladida.evaluation.ratings.results import score
from ladida.evaluation.ratings.statistics import krippendorff_alpha

__all__ = ["krippendorff_alpha", "prepare", "score"]
