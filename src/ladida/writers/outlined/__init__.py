"""The `outline` preset's writer: one set of adapters writes an outline, and a passage for each of its points."""
