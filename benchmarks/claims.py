"""The runs behind the pages on the papers' claims: `ladida reproduce`, with a budget and settings for each system.

    python benchmarks/claims.py stories work ladida-v gpt2    # trains and measures those systems
    python benchmarks/claims.py stories work                  # does any others, and writes the tables

The first argument is a study of claims.toml, whose corpus is a folder under --corpora. Several commands can share one
GPU and one folder, and each needs up to 12 GB of the GPU. A writer whose planner is not ready trains beside it, and
takes it after.
"""

import argparse
import time
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from ladida import Ladida
from ladida.cli.console import Progress
from ladida.core.files import write_text
from ladida.documents.readers import ReadOptions
from ladida.evaluation.metrics import Settings
from ladida.reproduction import ladida, outline
from ladida.reproduction.study import Study, corpus_at
from ladida.storage.folder import CONFIG

PAPERS = {"ladida": ladida, "outline": outline}
NO_PLANNER = {"planner_share": 0.01}
WAIT = 600  # seconds, for a planner that another command is training


@dataclass
class Claims(Study):
    recipes: dict = field(default_factory=dict)  # by system: `minutes` or `steps`, and settings

    def _trained(self, name, seed):
        system, path, own = self.systems[name], self.place(seed) / name, dict(self.recipes[name])
        if (path / CONFIG).exists():
            return super()._trained(name, seed)
        budget = {key: own.pop(key, None) for key in ("minutes", "steps")}
        lender = system.planner_of and self.place(seed) / system.planner_of
        if lender:
            theirs = {key: value for key, value in self.recipes[system.planner_of].items() if key not in budget}
            own = theirs | own | NO_PLANNER
            if (lender / CONFIG).exists():
                own, lender = own | {"planner_from": str(lender)}, None
        options = {"valid": self.corpus.valid, "seed": seed, "device": self.device, "progress": self.progress}
        model = Ladida.train(
            self.corpus.train, **budget, preset=system.preset, settings=system.settings | own, **options
        )
        if lender:
            give_up = time.monotonic() + WAIT
            while not (lender / CONFIG).exists():
                if time.monotonic() > give_up:
                    raise SystemExit(f"{name} has no planner. Train {system.planner_of} before it, or beside it.")
                time.sleep(1)
            planned = Ladida.load(lender, device=self.device).preset
            if planned.space.fingerprint != model.preset.space.fingerprint:
                raise SystemExit(f"{name} and its planner did not encode the same documents. Give them more minutes.")
            model.preset.planner = planned.planner
            stages = {"writer": model.training["stages"]["writer"]}
            model = Ladida(model.preset, model.training | {"stages": stages}, model.preset.figures(self.corpus.valid))
        model.save(path)
        return model


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study")
    parser.add_argument("out", type=Path)
    parser.add_argument("systems", nargs="*")
    parser.add_argument("--corpora", type=Path, default=Path())
    parser.add_argument("--recipes", type=Path, default=Path(__file__).with_suffix(".toml"))
    arguments = parser.parse_args()
    asked = tomllib.loads(arguments.recipes.read_text())[arguments.study]
    paper, recipes = PAPERS[asked["paper"]], {name: asked["all"] | own for name, own in asked["systems"].items()}
    if unknown := set(arguments.systems) - set(recipes):
        parser.error(f"the study has no system {min(unknown)}")
    systems = {name: paper.SYSTEMS[name] for name in paper.SYSTEMS if name in (arguments.systems or recipes)}
    corpus, out = corpus_at(arguments.corpora / asked["corpus"], ReadOptions()), arguments.out / arguments.study
    with Progress() as progress:
        study = Claims(asked["paper"], out, corpus, 0, 1, asked["documents"], systems, {}, "auto", progress, recipes)
        if arguments.systems:
            paper.measured(study, 0)
        elif paper is outline:
            write_text(out / "results.md", outline.reproduce(study))
        else:
            scoring = Settings(feature_model=asked["feature_model"])
            write_text(out / "results.md", ladida.reproduce(study, scoring, asked["corpus"]))


if __name__ == "__main__":
    main()
