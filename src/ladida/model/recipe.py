"""Setting a training run up: its budget, settings, documents and networks, afresh or as they were."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from ladida.core.errors import LadidaError
from ladida.core.progress import Event, Report, silent
from ladida.core.randomness import initialising
from ladida.core.settings import number, plain
from ladida.documents.readers import ReadOptions, Source, read
from ladida.engine.pretrained import fetch, is_commit, weights_digest
from ladida.model.saved import Saved
from ladida.model.set_aside import SetAside
from ladida.names.stage import renamed
from ladida.presets import find, settings_for
from ladida.storage.migrations import migrated
from ladida.systems.preset import Preset
from ladida.training import languages
from ladida.training.processes import ProcessGroup
from ladida.training.run import Run, read_checkpoint
from ladida.training.split import Split, split

MINUTES = 20


def budget(minutes: float | None, steps: int | None, seed: int | None) -> dict[str, Any]:
    """Those of the three that were given, checked."""
    if minutes is not None and steps is not None:
        raise LadidaError("--minutes and --steps are two ways to set the budget. Give one of them.")
    limits = {"minutes": (minutes, float, 0.01, 1e6), "steps": (steps, int, 1, 1e9), "seed": (seed, int, 0, 2**63)}
    return {name: number(f"--{name}", *limit) for name, limit in limits.items() if limit[0] is not None}


def begin(
    asked: Mapping[str, Any],
    changes: Mapping[str, object],
    earlier: Saved | None,
    checkpoint: Path | None,
    resume: bool,
    report: Report,
    group: ProcessGroup,
) -> Run:
    """Only a group's first process reports and has the checkpoint. The others take its record."""
    if not group.is_main:
        return Run(group.broadcast_json({}), silent, group=group)
    init = earlier.weights.name if earlier else None  # which holds their digest
    if resume:
        record, tensors = _resumed(asked, changes, init, checkpoint, group.world_size)
    elif checkpoint and checkpoint.exists():
        raise LadidaError(f"{checkpoint}: an unfinished run lies here. Pass --resume, or delete it to start again.")
    else:
        settings = earlier.settings.updated(changes, trained=True) if earlier else settings_for(changes)
        record = {"minutes": None if "steps" in asked else MINUTES, "steps": None, "seed": 0, **asked, "init": init}
        record |= {"settings": asdict(settings), "revisions": earlier.revisions if earlier else {}}
        record, tensors = record | {"chosen": sorted(map(plain, changes)), "stages": {}, "notes": [], "seconds": 0}, {}
    return Run(group.broadcast_json(record | {"processes": group.world_size}), report, checkpoint, tensors, group=group)


def _resumed(
    asked: Mapping[str, Any], changes: Mapping[str, object], init: str | None, checkpoint: Path | None, processes: int
) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """A resumed run inherits what it is not told, but may not be told otherwise."""
    if checkpoint is None:
        raise LadidaError("There is no checkpoint to resume. Give its path as `checkpoint`.")
    record, tensors = read_checkpoint(checkpoint)
    settings = migrated(find(record["settings"]["preset"]).Settings, record["settings"], record.pop("format"))
    now, batch = settings.updated(changes), record.get("processes", 1) * settings.accumulation
    if processes * now.accumulation != batch:
        remedy = "Use the first run's processes" if batch % processes else f"Set accumulation={batch // processes}"
        raise LadidaError(
            f"--resume: the run began with a global batch (processes times accumulation) of {batch}, "
            f"not {processes * now.accumulation}. {remedy}, or start again."
        )
    record["settings"] = asdict(replace(settings, accumulation=now.accumulation))
    before = record | record["settings"]
    if "name_model" in asked and "name_model" not in record:
        raise LadidaError("--resume: the run began without --replace-names, so it has seen the names. Start again.")
    for name, value in {**asked, **asdict(now)}.items():
        if before[name] != value:
            raise LadidaError(
                f"--resume: the run began with {name}={before[name]}, not {value}. Leave that out, or start again."
            )
    if record["init"] != init:
        raise LadidaError("--resume: the run began with another --init. Give the same one, or start again.")
    return record, tensors


def gather(
    run: Run, source: Source, valid: Source | None, options: ReadOptions, device: torch.device, test: SetAside | None
) -> Split:
    """Reads the corpus, replaces its names if asked, splits it and records it, or on a resume refuses a changed one."""
    corpora = [read(source, options), *([] if valid is None else [read(valid, options)])]
    for corpus in corpora:
        if corpus.skipped:
            place, reason = corpus.skipped[0]
            count = f"Skipped {len(corpus.skipped):,} files or lines, such as {place} ({reason})"
            run.report(Event("warning", f"{count}; `ladida inspect` lists them."))
        for remark in corpus.remarks:
            if remark.kind == "warning":
                run.report(remark)
    documents, given = corpora[0].documents, None if valid is None else corpora[1].documents
    if test:
        documents = test.take(documents, run)
    if "name_model" in run.record:
        documents, given = renamed(run, documents, given, device)
    sides = split(documents, given, run.seed, run.record.get("held_out"))
    data = {"digest": sides.digest, "documents": sides.read, "words": sides.words, "valid": len(sides.valid)}
    run.group.require_same("documents", data)
    earlier = run.record.setdefault("data", data), run.record.setdefault("held_out", sides.held_out)
    if earlier != (data, sides.held_out):
        raise LadidaError("--resume: the documents have changed since the run began. Restore them, or start again.")
    for remark in (remark for corpus in corpora for remark in corpus.remarks if remark.kind == "note"):
        run.report(remark)  # not `run.note`, which would put a document's words on the model card
    return sides


def assemble(run: Run, data: Split, earlier: Saved | None, device: torch.device) -> Preset:
    """Fetches the pretrained models, off the clock, and builds the preset on them."""
    settings, pinned = settings_for(run.record["settings"]), run.record["revisions"]
    if earlier and ("names" in run.record) != ("names" in earlier.config["training"]):
        which = (
            "The model of --init was trained" if "names" in run.record else "Unlike the model of --init, this run is"
        )
        run.note(f"{which} without --replace-names, so the new model may hold real names.")
    kind = find(settings.preset)
    kind.refuse_unfit(settings, data)
    if fresh := not earlier and "symbols" not in run.record:  # a resumed run keeps the sizes that it began with
        settings = kind.before_download(settings, run.record["chosen"], run, device)
    with run.paused():
        found = {role: fetch(getattr(settings, role), pinned.get(role)) for role in kind.needs}
        run.record["digests"] = {m.revision: weights_digest(m.folder) for m in found.values() if is_commit(m.revision)}
    run.record["revisions"] = {role: model.revision for role, model in found.items()}
    for warning in languages.warnings(data.train, found):
        run.report(Event("warning", warning))
    run.group.require_same("pretrained models", run.record["revisions"])
    if fresh:
        settings, symbols = kind.prepare(settings, run.record["chosen"], data, run, device)
        run.record |= run.group.broadcast_json({"settings": asdict(settings), "symbols": symbols})
        settings = replace(settings, **run.record["settings"])
    settings = settings.updated({role: model.name for role, model in found.items()})
    if earlier:
        return earlier.build(settings, device)
    with initialising(run.seed):
        return kind(settings, run.record["revisions"], device, run.record["symbols"]).eval()


def summary(run: Run, data: Split, device: torch.device) -> dict[str, Any]:
    """What a model keeps of the run that made it."""
    kept = {name: run.record[name] for name in ("minutes", "steps", "seed", "init", "data", "notes", "digests")}
    kept["sampled"] = run.record.get("sampled", len(data.train))
    if "names" in run.record:
        kept["names"] = {"model": Path(run.record["name_model"]).name, **run.record["names"]}
    stages = {
        name: {"step": s["step"], "best": s["best"], "best_step": s["best_step"], "seconds": s["ended"] - s["began"]}
        | {"validations": run.record.get("validations", {}).get(name, [])}
        for name, s in run.record["stages"].items()
    }
    threads = f", {torch.get_num_threads()} threads" if device.type == "cpu" else ""
    processes = f", in each of {run.group.world_size} processes" if run.group.world_size > 1 else ""
    return kept | {"stages": stages, "seconds": run.spent, "hardware": device.type + threads + processes}
