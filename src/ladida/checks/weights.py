"""The fitted part of the checks: linear probes of the judge's states, and a logistic regression for each kind."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy.special import expit

from ladida.checks.evidence import PAIR_PROBES, PROBES, Evidence
from ladida.checks.reading import Reading
from ladida.core.errors import LadidaError, cause
from ladida.core.files import write_text

FITTED = Path(__file__).with_name("weights.json")
FORMAT = 2


@dataclass(frozen=True)
class Weights:
    judge: str  # the model whose states the probes read
    revision: str | None
    probes: np.ndarray  # [width, PROBES]
    biases: np.ndarray  # [PROBES]
    pair_probes: np.ndarray  # [width + 1, PAIR_PROBES], whose last row is the biases
    kinds: dict[str, dict[str, float]]  # each has a "bias" and a weight for each value of its evidence

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            saved = json.loads(path.read_text(encoding="utf-8"))
            if saved["format"] != FORMAT:
                raise ValueError(f"its format is {saved['format']}, not {FORMAT}")
            columns = np.array([saved["probes"][name] for name in PROBES], np.float32).T
            pairs = np.array([saved["probes"][name] for name in PAIR_PROBES], np.float32).T
            return cls(saved["judge"], saved["revision"], columns[:-1], columns[-1], pairs, saved["kinds"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise LadidaError(f"{path}: not the weights of the checks ({cause(error)}). Fit them again.") from error

    def save(self, path: Path) -> None:
        head = {"format": FORMAT, "judge": self.judge, "revision": self.revision, "kinds": self.kinds}
        columns = zip(
            PROBES + PAIR_PROBES, [*np.vstack([self.probes, self.biases]).T, *self.pair_probes.T], strict=True
        )
        probes = {name: [float(f"{x:.4g}") for x in column] for name, column in columns}
        # The few weights that a person may read are indented, and the probes are on one line.
        write_text(path, f'{json.dumps(head, indent=1)[:-2]},\n "probes": {json.dumps(probes)}\n}}\n')

    def logits(self, reading: Reading) -> dict[str, float]:
        """Of a reading that is already multiplied by the probes. Of several new names, the strangest counts."""
        found = dict(zip(PROBES[:-1], (reading.whole + self.biases)[:-1].tolist(), strict=True))
        return found | ({"name": float(reading.names[:, -1].max() + self.biases[-1])} if len(reading.names) else {})

    def probability(self, kind: str, evidence: Evidence) -> float:
        weights = self.kinds[kind]
        return float(expit(weights["bias"] + sum(weights[name] * value for name, value in evidence.values.items())))
