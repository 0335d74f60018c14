"""One report on a synthetic set, which joins its fidelity, its utility and faults, and its privacy."""

from ladida.reporting.report import SetReport, measure

__all__ = ["SetReport", "measure"]
