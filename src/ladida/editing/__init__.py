"""Editing a document in place: pins, rerolls and their history. Nothing here imports torch until it must redraw."""
