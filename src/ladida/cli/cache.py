"""`ladida cache`."""

import shutil
from typing import Annotated

import typer

from ladida.core.files import VECTORS, WEIGHTS, cache_folder


def cache(clear: Annotated[bool, typer.Option("--clear", help="Delete what it holds.")] = False) -> None:
    """Show or clear the cache of embeddings and rounded weights."""
    for name in (VECTORS, WEIGHTS):
        if clear:
            shutil.rmtree(cache_folder(name))
        folder = cache_folder(name)
        typer.echo(f"{folder}: {sum(path.stat().st_size for path in folder.iterdir()) / 1e6:.1f} MB")
