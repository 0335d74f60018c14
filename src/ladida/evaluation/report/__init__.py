"""An evaluation as one self-contained HTML file."""

from ladida.evaluation.report.page import check_path, render, write

__all__ = ["check_path", "render", "write"]
