"""Reads files, folders and Python values into a corpus. Input is read, listed as skipped, or refused by name."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ladida.documents import folders, records
from ladida.documents.folders import Skipped
from ladida.documents.markdown import parse
from ladida.documents.records import Fields, Record
from ladida.documents.units import SENTENCE, Document, Unit
from ladida.errors import LadidaError, cause

Source = str | os.PathLike[str] | Iterable[os.PathLike[str] | str | Record | Document]

END_OF_TEXT = "<|endoftext|>"

_NEWLINE = r"(?>\r\n?|\n)"
_SEPARATORS = {"line": _NEWLINE, "blank": rf"{_NEWLINE}[^\S\r\n]*{_NEWLINE}"}
_SURROGATE = re.compile(r"[\ud800-\udfff]")


@dataclass(frozen=True)
class ReadOptions:
    """The reader flags. `None` means the obvious choice."""

    text_field: str | None = None
    label_field: str | None = None  # or "folder", for the name of the folder that holds the file
    prompt_field: str | None = None
    split: str | None = None  # what makes one document in a text file: "file", "line" or "blank"
    language: str | None = None

    def __post_init__(self) -> None:
        if self.split not in (None, "file", *_SEPARATORS):
            raise LadidaError(f"--split: {self.split!r} is not a way to split. Use file, line or blank.")
        if self.language is not None and not re.fullmatch(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]+)*", self.language):
            raise LadidaError(f"--language: {self.language!r} is not a language code. Use one such as en, de or zh.")


@dataclass
class Corpus:
    """What was read, in order, with empty documents and duplicates kept; and what was not."""

    documents: list[Document] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


def read(source: Source, options: ReadOptions = ReadOptions()) -> Corpus:
    """Reads a path, or an iterable of paths, texts, records and documents. A string in an iterable is a text.

    The corpus has at least one document, and every document has an id.
    """
    if isinstance(source, Mapping | bytes) or not isinstance(source, str | os.PathLike | Iterable):
        raise LadidaError(f"Cannot read documents from a {type(source).__name__}. Give a path or a list of documents.")
    if isinstance(source, str) and not source:
        raise LadidaError("The path is empty. Give a file or folder of documents.")
    items = [Path(source)] if isinstance(source, str | os.PathLike) else list(source)
    if not items:
        raise LadidaError("There are no documents to read. Give a path, or at least one text.")
    given = [item for item in items if isinstance(item, Mapping)]
    fields = _fields(given, "The records", options)
    corpus = Corpus()
    for number, item in enumerate(items, 1):
        place, name = f"Item {number}", str(number)
        if isinstance(item, os.PathLike):
            _read_path(Path(item), corpus, options, alone=len(items) == 1)
        elif isinstance(item, Document):
            _check(place, str(item))
            corpus.documents.append(item if item.id else replace(item, id=name))
        elif isinstance(item, str | Mapping):
            corpus.documents.append(_document(item, fields, place, name, options))
        else:
            raise LadidaError(f"{place}: a {type(item).__name__} is no document. Give a string, a dict or a Path.")
    if options.label_field and all(document.label is None for document in corpus.documents):
        raise LadidaError(
            f"--label-field: {options.label_field!r} gives no document a label. "
            "Name a field of a .jsonl file, or sort files into folders and use 'folder'."
        )
    return corpus


def _read_path(path: Path, corpus: Corpus, options: ReadOptions, alone: bool) -> None:
    documents: list[Document] = []
    skipped: list[Skipped] = []
    try:
        root = path if path.is_dir() else path.parent
        for file in folders.walk(path):
            if isinstance(file, Skipped):
                skipped.append(file)
                continue
            name = (file.relative_to(root) if alone else file).as_posix()  # short, unless that could be ambiguous
            reader = _json_lines if file.suffix.lower() in folders.JSON_LINES else _texts
            found = list(reader(file, name, options))
            if options.label_field == "folder":
                label = file.parent.resolve().name
                found = [replace(document, label=label) for document in found]
            if not found:
                skipped.append(Skipped(str(file), "empty"))
            documents += found
    except OSError as error:
        place = error.filename or path
        raise LadidaError(f"{place}: cannot be read ({error.strerror}). Check the path and its permissions.") from error
    if not documents:
        example = f" ({len(skipped)} skipped, such as {skipped[0].place}: {skipped[0].reason})" if skipped else ""
        raise LadidaError(f"{path}: holds no documents{example}. Give .md, .txt or .jsonl files with text in them.")
    corpus.documents += documents
    corpus.skipped += skipped


def _decode(file: Path) -> str:
    try:
        text = file.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise LadidaError(f"{file}, line {line}: not UTF-8 text. Save the file as UTF-8.") from error
    if "\0" in text:  # UTF-16 with no byte-order mark can be valid UTF-8
        raise LadidaError(f"{file}: holds NUL bytes, so it is binary or UTF-16. Save the file as UTF-8 text.")
    return text


def _texts(file: Path, name: str, options: ReadOptions) -> Iterator[Document]:
    text, language = _decode(file), options.language or "en"
    if options.split == "file" or (options.split is None and END_OF_TEXT not in text):
        yield parse(text, id=name, language=language)
        return
    pieces = text.split(END_OF_TEXT)
    if options.split:
        pieces = [part for piece in pieces for part in re.split(_SEPARATORS[options.split], piece)]
    for number, piece in enumerate(filter(None, map(str.strip, pieces)), 1):
        yield parse(piece, id=f"{name}#{number}", language=language)


def _json_lines(file: Path, name: str, options: ReadOptions) -> Iterator[Document]:
    lines = enumerate(re.split(_NEWLINE, _decode(file)), 1)
    items = {number: _json(line, f"{file}, line {number}") for number, line in lines if line.strip()}
    fields = _fields([item for item in items.values() if not isinstance(item, str)], str(file), options)
    for number, item in items.items():
        yield _document(item, fields, f"{file}, line {number}", f"{name}:{number}", options)


def _json(line: str, place: str) -> Record | str:
    remedy = 'Each line must be one object, such as {"text": "..."}; fix or remove this one.'
    if line.lstrip().startswith("["):
        remedy = "A JSON array is not JSON Lines: write one object a line, as `jq -c '.[]'` does."
    try:
        value = json.loads(line, strict=False)
    except json.JSONDecodeError as error:
        problem = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        raise LadidaError(f"{place}: not valid JSON ({problem}). {remedy}") from error
    except ValueError as error:
        raise LadidaError(f"{place}: not valid JSON ({cause(error).partition(':')[0]}). {remedy}") from error
    except RecursionError as error:
        raise LadidaError(f"{place}: nested too deeply. {remedy}") from error
    if not isinstance(value, dict | str):
        raise LadidaError(f"{place}: not a JSON object. {remedy}")
    return value


def _fields(found: list[Record], where: str, options: ReadOptions) -> Fields:
    if not found:
        return Fields("text", None, None, None)
    label = None if options.label_field == "folder" else options.label_field
    return records.choose(found, where, options.text_field, label, options.prompt_field)


def _document(item: Record | str, fields: Fields, place: str, name: str, options: ReadOptions) -> Document:
    record = {fields.text: item} if isinstance(item, str) else item
    if fields.text not in record:
        raise LadidaError(f"{place}: has no field {fields.text!r}. Add it, or name another with --text-field.")
    text = "" if record[fields.text] is None else record[fields.text]
    if not records.is_text(text):
        raise LadidaError(
            f"{place}: the field {fields.text!r} is not a string or a list of sentences. "
            "Correct it, or name another with --text-field."
        )
    name = records.scalar(record, fields.id, place) or name
    label, prompt = records.scalar(record, fields.label, place), records.scalar(record, fields.prompt, place)
    _check(place, text if isinstance(text, str) else "".join(text), name, label, prompt)
    if isinstance(text, str):
        return parse(text, id=name, label=label, prompt=prompt, language=options.language or "en")
    given = [sentence.strip() for sentence in text if sentence.strip()]
    units = (Unit(SENTENCE, sentence, " " * (number < len(given))) for number, sentence in enumerate(given, 1))
    return Document(tuple(units), name, label, prompt)


def _check(place: str, *texts: str | None) -> None:
    """Refuses lone surrogates here, where their place is known; a tokenizer would fail on them much later."""
    for text in texts:
        if text and (match := _SURROGATE.search(text)):
            raise LadidaError(f"{place}: holds half a character (\\u{ord(match[0]):x}). Remove it, or export again.")
