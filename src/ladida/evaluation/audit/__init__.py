"""Finding what documents copy from their sources. No torch."""

from ladida.evaluation.audit.sources import Finding, Sources

__all__ = ["Finding", "Sources"]
