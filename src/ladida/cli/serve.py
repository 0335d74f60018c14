"""`ladida serve`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from ladida.cli import console
from ladida.cli.options import Device, Language, Set, assignments, writer_flags
from ladida.core.errors import LadidaError
from ladida.editing.draft import Draft
from ladida.engine.remote import RemoteWriter


@writer_flags
def serve(
    model: Annotated[str | None, typer.Argument(help="A folder, a hub id or starter-large. [default: starter]")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")] = 8420,
    host: Annotated[str, typer.Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    file: Annotated[Path | None, typer.Option("--open", metavar="FILE", help="A file to edit, or to create.")] = None,
    drafts: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Where drafts are kept. [default: among your user data]")
    ] = None,
    language: Language = None,
    changes: Set = None,
    device: Device = "auto",
    *,
    writer: RemoteWriter | None,
) -> None:
    """Generate and edit documents on a page in your browser."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise LadidaError('ladida serve needs FastAPI and uvicorn. In Ladida\'s folder, run: pip install ".[serve]"')
    language, settings, file = language or "en", assignments(changes), file and file.expanduser()
    if file and file.exists():
        Draft(file, language=language)  # so that a file that cannot be edited is refused now
    elif file and not file.parent.is_dir():
        raise LadidaError(f"--open {file}: there is no folder {file.parent}. Check the path.")

    from ladida.web import server
    from ladida.web.shelf import Shelf, usual_folder
    from ladida.web.studio import Studio

    with server.listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        token = server.token_for(address)
        shelf = Shelf(drafts.expanduser() if drafts else usual_folder())

        from ladida.model.model import Ladida

        loaded = Ladida.load(model, device=device, settings=settings, writer=writer, progress=console.Progress())
        studio = Studio(loaded, shelf, file, language)
        running = server.server(studio, token)
        console.show(server.link(address, port, token) + "\n")
        console.say(f"Open that link. Ctrl-C stops the server. Drafts are kept in {shelf.folder}.")
        if token:
            console.say("Whoever has the link can use the server. Its traffic is not encrypted.")
        running.run([listener])
