"""How long a person waits: for a first sentence in the terminal, and for a reroll. speed.py reports these."""

import os
import pty
import re
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from peers import timed

from ladida import Draft, Ladida

SENTENCE = re.compile(rb"^[^#\n]+\w", re.MULTILINE)  # the terminal is shown whole ones
REROLLS = 9


def _start(model: str, changes: list[str], cache: str) -> float:
    command = [sys.executable, "-m", "ladida", "generate", model, "--seed=1", *(f"--set={pair}" for pair in changes)]
    (screen, terminal), shown, began = pty.openpty(), b"", time.perf_counter()
    environment = os.environ | {"LADIDA_CACHE": cache}
    with subprocess.Popen(command, stdout=terminal, stderr=subprocess.DEVNULL, env=environment) as process:
        os.close(terminal)
        while not SENTENCE.search(shown):
            shown += os.read(screen, 4096)
        seconds = time.perf_counter() - began
        process.kill()
    os.close(screen)
    return seconds


def first_sentence(model: str, changes: list[str]) -> str:
    with TemporaryDirectory() as cache:
        cold, *warm = (_start(model, changes, cache) for _ in range(3))
    return f"The first sentence takes {min(warm):.1f} seconds, and {cold:.1f} before its weights are in the cache."


def rerolls(model: Ladida, work: Path) -> str:
    """Each of some sentences is rerolled twice, as the page does it."""
    (document,), seconds = model.generate(seed=1, sentences=16), []
    numbers = [at + 1 for at, unit in enumerate(document.units) if unit.kind == "sentence"]
    with TemporaryDirectory(dir=work) as folder:
        for number in numbers[-REROLLS:]:
            (path := Path(folder, f"{number}.md")).write_text(str(document), encoding="utf-8")
            draft = Draft(path, model)
            seconds.append([timed(partial(draft.reroll, number, seed=seed)) for seed in range(2)])
    first, again = map(median, zip(*seconds, strict=True))
    return f"A reroll takes {first:.1f} seconds at the median, and {again:.1f} when its sentence is rerolled again."
