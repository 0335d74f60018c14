"""`ladida train`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ladida.cli import console
from ladida.cli.options import Device, Set, assignments, reader_flags
from ladida.core.settings import read_settings
from ladida.documents.front_matter import front_matter
from ladida.documents.readers import ReadOptions
from ladida.storage import folder


@reader_flags
def train(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files or folders of example documents.")],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The folder to save the model in.")],
    minutes: Annotated[float | None, typer.Option(help="The whole run, downloads aside. [default: 20]")] = None,
    steps: Annotated[int | None, typer.Option(help="Steps for each stage instead, repeatable to the bit.")] = None,
    valid: Annotated[Path | None, typer.Option(help="Validation documents, instead of holding some out.")] = None,
    test_out: Annotated[
        Path | None,
        typer.Option(metavar="FILE.jsonl", help="Set a fifth of the documents, up to 400, aside there as a test set."),
    ] = None,
    preset: Annotated[str | None, typer.Option(help="Which system; see docs/reference/presets.md.")] = None,
    size: Annotated[str | None, typer.Option(metavar="small|medium|large", help="Use a modern writer.")] = None,
    replace_names: Annotated[
        bool, typer.Option("--replace-names", help="Swap people, addresses and identifiers for invented ones first.")
    ] = False,
    name_model: Annotated[
        str | None, typer.Option(metavar="MODEL", help="What finds the people. [default: dslim/bert-base-NER]")
    ] = None,
    fields: Annotated[
        str | None, typer.Option(metavar="A,B|all", help="Learn these columns too. Write A:TYPE to correct a type.")
    ] = None,
    config: Annotated[Path | None, typer.Option(help="A TOML or JSON file of settings.")] = None,
    changes: Set = None,
    init: Annotated[str | None, typer.Option(metavar="MODEL", help="Start from this model.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with an interrupted run.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the model at --out when done.")] = False,
    seed: Annotated[int | None, typer.Option(help="[default: 0]")] = None,
    device: Device = "auto",
    *,
    reading: ReadOptions,
) -> None:
    """Learn a kind of document from examples."""
    settings = {**(read_settings(config) if config else {}), **assignments(changes)}
    folder.check_destination(out, overwrite)
    checkpoint = Path(f"{out.resolve()}.checkpoint")

    from ladida.model.model import Ladida
    from ladida.training.processes import is_worker

    try:
        with console.Progress() as progress:
            model = Ladida.train(
                paths,
                minutes,
                steps=steps,
                valid=valid,
                test_out=test_out,
                overwrite=overwrite,
                preset=preset,
                size=size,
                fields=fields,
                settings=settings,
                replace_names=replace_names,
                name_model=name_model,
                init=init,
                checkpoint=checkpoint,
                resume=resume,
                seed=seed,
                device=device,
                progress=progress,
                **asdict(reading),
            )
        model.save(out, overwrite=overwrite)
    except KeyboardInterrupt:
        if checkpoint.exists() and not is_worker():
            console.say(f"Interrupted. The work so far is in {checkpoint}: run the same command with --resume.")
        raise
    if is_worker():
        return
    checkpoint.unlink(missing_ok=True)
    for name, value in model.figures.items():
        console.say(f"Held-out {name}: {value:.2f}")
    if not model.preset.writes:
        from ladida.plans.files import describe

        console.say(f"Saved the model in {out}. Write with it by `ladida generate {out} --writer URL`. A sample plan:")
        return console.show(describe(model.plan(seed=0)))
    console.say(f"Saved the model in {out}. A sample, which is invented:")
    console.show(front_matter((sample := model.write(model.plan(seed=0))).fields) + str(sample))
