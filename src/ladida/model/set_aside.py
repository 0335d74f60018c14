"""The real documents that `--test-out` keeps from training, for `evaluate`, `audit` and `report` to compare with."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from ladida.core.errors import LadidaError
from ladida.core.files import write_text
from ladida.documents import output
from ladida.documents.readers import Source
from ladida.documents.units import Document
from ladida.fields import columns
from ladida.training.holdout import hold_out
from ladida.training.run import Run


@dataclass(frozen=True)
class SetAside:
    path: Path
    overwrite: bool

    def check(self, source: Source) -> None:
        """Refuses a wrong path before anything is read."""
        if not output.is_lines(self.path):
            raise LadidaError(f"--test-out {self.path}: the test set is JSON Lines. Give a name that ends in .jsonl.")
        listed = [item for item in source if isinstance(item, PathLike)] if isinstance(source, list | tuple) else []
        paths = [source] if isinstance(source, str | PathLike) else listed
        if any(self.path.resolve().is_relative_to(Path(path).resolve()) for path in paths):
            raise LadidaError(
                f"--test-out {self.path}: it would be read as training documents. Choose a path outside them."
            )

    def take(self, documents: Sequence[Document], run: Run) -> list[Document]:
        """Saves the test set with the fields that the run learns, and returns the other documents.

        A resumed run finds the same documents there, with or without their fields.
        """
        train, test = hold_out(documents)
        records = [{"id": d.id, "text": str(d), "label": d.label, "prompt": d.prompt} for d in test]
        bare = lines = b"".join(map(output.line, records))
        if (fields := run.record["settings"].get("fields")) is not None:
            shape = columns.shape_of(documents)
            names = [column.name for column in columns.choose(fields, shape, columns.rows_of(train, shape))]
            cells = ({name: row[name] for name in names} for row in columns.rows_of(test, shape))
            lines = b"".join(output.line({**r, "fields": own}) for r, own in zip(records, cells, strict=True))
        if run.group.is_main:
            if self.path.is_file() and not self.overwrite and self.path.read_bytes() not in (lines, bare):
                raise LadidaError(
                    f"--test-out {self.path}: it holds other documents. Choose another name, or pass --overwrite."
                )
            write_text(self.path, lines.decode())
            run.tell(f"Set {len(test):,} documents aside in {self.path}. Give it to `ladida report` as --reference.")
        return train
