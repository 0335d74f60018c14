"""The model card. It quotes no document."""

from collections.abc import Mapping
from typing import Any


def _table(header: tuple[str, str], rows: Mapping[str, object]) -> str:
    cells = [header, ("---", "---"), *rows.items()]
    return "\n".join(
        "| " + " | ".join(" ".join(str(c).split()).replace("|", r"\|") for c in row) + " |" for row in cells
    )


def card(config: Mapping[str, Any]) -> str:
    training, data = config["training"], config["training"]["data"]
    budget = f"{training['steps']} steps a stage" if training["steps"] else f"{training['minutes']:g} minutes"
    facts = {
        "Documents read": f"{data['documents']:,}, of {data['words']:,} words",
        "Trained on": f"{training['sampled']:,} documents",
        "Held out": f"{data['valid']:,} documents",
        "Digest of the corpus": data["digest"],
        "Budget": f"{budget}, seed {training['seed']}, on {training['hardware']}",
        "Took": f"{training['seconds'] / 60:.1f} minutes",
        "Started from": "an earlier model" if training["init"] else "the pretrained models alone",
    }
    for name, stage in training["stages"].items():
        facts[name.capitalize()] = (
            f"{stage['step']:,} steps; best validation loss {stage['best']:.3f} at step {stage['best_step']:,}"
        )
    parts = [
        f"# A Ladida model (`{config['preset']}`)",
        "Write with `ladida generate FOLDER`. **Its documents are invented, not facts.**",
        "Of its training text it stores only headings found in five or more distinct documents. Its weights and token\n"
        "counts can still reveal what it was trained on, and it may repeat phrases.",
        "## Pretrained models\n\nThey are named here, not copied, and keep their own licences.",
        _table(("Model", "Revision"), {config[role]: revision for role, revision in config["revisions"].items()}),
        "## Data and training",
        _table(("", ""), facts),
        "\n".join(f"- {note}" for note in training["notes"]),
        "## Figures\n\nOn the beginnings of a few held-out documents, over the full vocabulary.\n"
        "A sentence's own vector has "
        "seen the answer, so compare that figure with the shuffled one, never with a plain language model's.",
        _table(("Figure", "Value"), {name: f"{value:.2f}" for name, value in config["figures"].items()}),
        "## Settings",
        _table(("Setting", "Value"), config["settings"]),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
