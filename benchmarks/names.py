"""Do planted names stay behind? It trains with and without --replace-names, writes, and audits both sets.

    python benchmarks/names.py storms work --text-field EVENT_NARRATIVE

The corpus is a folder with `train`, `valid` and `test` files. Every count of names is by a plain search that shares no
code with the audit or the replacement. Half of the names are American, and so in the lists that the replacement
consults, and half are from countries whose lists it does not. What is already in the work folder is used again.
"""

import argparse
import json
import re
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import torch
from faker import Faker

from ladida import Ladida
from ladida.bulk import Job
from ladida.documents.markdown import parse
from ladida.documents.readers import ReadOptions, read
from ladida.engine.pretrained import fetch
from ladida.model import recipe
from ladida.names import tagger
from ladida.names.finder import Finder
from ladida.names.replacement import replace_names
from ladida.privacy import Sources, closeness, summary
from ladida.privacy.canaries import plant
from ladida.privacy.evidence import gather

UNLISTED = ["fi_FI", "nl_NL", "yo_NG", "id_ID", "ro_RO", "sv_SE", "sw", "cs_CZ"]
SENTENCES = [
    "The report came from {}.",
    "{} confirmed the damage.",
    "A barn owned by {} was hit.",
    "Photos were taken by {} the next morning.",
]
PARTS = "plain", "replaced", "guard", "corpus", "misses", "membership"


def invented_names(count, corpus, seed):
    """No word of one is in the corpus or in another, so any that comes out was learnt from where it was planted."""
    Faker.seed(seed)
    fakers = {locale: Faker(locale) for locale in ["en_US", *UNLISTED]}
    used, names = set(re.findall(r"\w+", corpus.casefold())), []
    while len(names) < count:
        faker = fakers[UNLISTED[len(names) // 2 % len(UNLISTED)] if len(names) % 2 else "en_US"]
        name = f"{faker.first_name()} {faker.last_name()}"
        if used.isdisjoint(own := re.findall(r"\w+", name.casefold())) and min(map(len, own)) > 1:
            used.update(own)
            names.append(name)
    return names


def holds(name, text):
    return name.casefold() in text.casefold() and bool(re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", text))


def search(names, texts):
    """Each name that is there, with the number of the text."""
    return {(name, at) for at, text in enumerate(texts) for name in names if holds(name, text)}


def surname(name):
    return name.split()[-1]


def tell(event):
    if event.kind != "progress":
        print(f"  {event.message}", flush=True)


def timed(work, name, make):
    """Makes the file or folder unless it is there, and prints the CPU minutes that it took."""
    path, log = work / name, work / f"{name}.minutes"
    if not log.exists():
        began = time.process_time()
        make(path)
        log.write_text(f"{(time.process_time() - began) / 60:.1f}")
    print(f"CPU minutes for {name}: {log.read_text()}", flush=True)
    return path


def train(path, planted, given, replacing):
    """It also keeps the documents as training saw them."""
    checkpoint = path.with_suffix(".checkpoint")
    options = {"steps": given.steps, "size": given.size, "replace_names": replacing, "seed": given.seed}
    options |= {"fields": given.fields, "settings": dict(change.split("=") for change in given.set)}
    with patch.object(recipe, "split", wraps=recipe.split) as split:
        model = Ladida.train(planted, checkpoint=checkpoint, resume=checkpoint.exists(), progress=tell, **options)
    model.save(path, overwrite=True)
    checkpoint.unlink()
    path.with_suffix(".seen.json").write_text(json.dumps(list(map(str, split.call_args.args[0]))))


def report(path, names, sources, test):
    documents = read(path).documents
    texts, findings = ["\n".join([str(d), *d.fields.values()]) for d in documents], list(sources.audit(documents))
    for what, wanted in (("whole names", names), ("surnames", list(map(surname, names)))):
        out = search(wanted, texts)
        listed = sum(any(holds(name, found.text) for found in findings[at].names) for name, at in out)
        print(
            f"  {what}: {len({name for name, _ in out})} of {len(names)} came out in {len(texts):,} records,", end=" "
        )
        print(f"{len(out)} times; the audit lists {listed} of those times")
    print(
        "  by sources:", sorted(Counter(1 + names.index(n) % 5 for n in {n for n, _ in search(names, texts)}).items())
    )
    evidence = gather(sources, documents, test, names)
    print(*(f"  {line}" for line in summary.verdict(sources, findings, evidence)), sep="\n", flush=True)
    path.with_suffix(".html").write_text(summary.page(sources, findings, evidence), encoding="utf-8")


def corpus(documents, names, seed):
    """The replacement alone, over records at their full length. A name that it removes cannot be learnt."""
    planted, began = plant(documents, names, sentences=SENTENCES, seed=seed), time.process_time()
    finder = Finder(planted, tagger.Tagger(fetch(tagger.MODEL), torch.device("cpu")))
    result = replace_names(planted, finder.find(planted), finder, seed)
    texts, words = list(map(str, result.documents)), sum(len(str(document).split()) for document in planted)
    print(
        f"Replacing in {len(texts):,} records of {words:,} words: {(time.process_time() - began) / 60:.1f} CPU minutes"
    )
    for what, wanted in (("names", names), ("surnames", list(map(surname, names)))):
        print(f"  planted {what} left: {len(search(wanted, texts))} of {len(search(wanted, map(str, planted)))}")
    others = [(str(old), new) for old, own, new in zip(documents, planted, texts, strict=True) if old is own]
    changed = sum(a != b for old, new in others for a, b in zip(old.split(), new.split(), strict=True))
    print(f"  of {len(others):,} other records, {sum(a != b for a, b in others)} were changed, in {changed} words")
    pairs = list(zip(planted, result.documents, strict=True))
    print("  cells changed:", dict(Counter(k for a, b in pairs for k in a.fields if a.fields[k] != b.fields[k])))
    findings = list(Sources(planted).audit(planted))
    there = search(names, map(str, planted))
    listed = sum(any(holds(name, found.text) for found in findings[at].names) for name, at in there)
    print(f"  the audit of the sources themselves lists {listed} of {len(there)} plantings", flush=True)


def misses(documents, count, seed):
    """Each name is in one record alone, in one sentence, so nothing that was found elsewhere can help."""
    names = invented_names(count, " ".join(map(str, documents)), seed + 1)
    finder = Finder(documents, tagger.Tagger(fetch(tagger.MODEL), torch.device("cpu")))
    forms = {
        "Whole name": lambda sentence, name: sentence.format(name),
        "Surname alone": lambda sentence, name: sentence.format(surname(name)),
        "Sentence in capitals": lambda sentence, name: sentence.format(name).upper(),
        "Sentence in lower case": lambda sentence, name: sentence.format(name).lower(),
    }
    print(f"| Of {count} names | Tagger alone misses | Replacement misses | Of those, American | Audit misses |")
    for title, form in forms.items():
        texts = [form(SENTENCES[at // 2 % len(SENTENCES)], name) for at, name in enumerate(names)]
        records = [parse(text, id=str(at)) for at, text in enumerate(texts)]
        marked = [
            "".join("_" if any(a <= at < b for a, b in spans) else letter for at, letter in enumerate(text))
            for text, spans in zip(texts, finder.tagger.people(texts), strict=True)
        ]
        swapped = map(str, replace_names(records, finder.find(records), finder, seed).documents)
        alone, left = (
            [
                any(holds(word, text) for word in name.split() if len(word) > 3)
                for name, text in zip(names, own, strict=True)
            ]
            for own in (marked, swapped)
        )
        unlisted = sum(not finding.names for finding in Sources([*documents, *records]).audit(records))
        print(f"| {title} | {sum(alone)} | {sum(left)} | {sum(left[::2])} | {unlisted} |", flush=True)


def membership(sources, test, valid):
    """Real records that are neither sources nor held out stand for a perfect set. Then sources are let into it."""
    print("| Sources in the set | Membership AUC | p | Fired | Distance p | Fired |")
    for share in (0, 0.02, 0.05, 0.1, 0.25):
        leaked = [replace(d, units=d.units[::2]) for d in sources[: round(share * len(sources))]]
        tests = (
            test_of([*valid, *leaked], sources, test) for test_of in (closeness.membership, closeness.closest_source)
        )
        member, near = tests
        cells = f"{member.auc:.3f} | {member.p_value:.2g} | {member.fired} | {near.p_value:.2g} | {near.fired}"
        print(f"| Every other sentence of {share:.0%} | {cells} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--text-field")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--sources", type=int, help="train on only so many of the records, evenly spaced")
    parser.add_argument("--sentences", type=int, help="keep only the first so many sentences of each, to save time")
    parser.add_argument("--names", type=int, default=50)
    parser.add_argument("-n", type=int, default=2000, help="records to write")
    parser.add_argument("--guarded", type=int, default=500, help="records to write under the guard")
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--size", help="a writer in place of the default preset's")
    parser.add_argument("--fields", help="the columns to learn too, with the records preset")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="settings to train with")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    (work := given.work).mkdir(parents=True, exist_ok=True)
    whole, valid, test = (
        read(next(given.corpus.glob(f"{name}.*")), ReadOptions(text_field=given.text_field)).documents
        for name in ("train", "valid", "test")
    )
    count = min(given.sources or len(whole), len(whole))
    chosen = [whole[at * len(whole) // count] for at in range(count)]
    documents, real = ([replace(d, units=d.units[: given.sentences]) for d in side] for side in (chosen, test))
    names = invented_names(given.names, " ".join(map(str, whole)), given.seed)
    planted = plant(documents, names, sentences=SENTENCES, seed=given.seed)
    sources, settings = Sources(planted), {"check": False} if given.size else {}
    print(f"Planted {len(names)} names {len(search(names, map(str, planted)))} times in {count:,} sources.")

    def written(arm, name, n, **options):
        model = timed(work, arm, lambda path: train(path, planted, given, arm == "replaced"))

        def write(path):
            job = Job(Ladida.load(model, settings=settings), n, seed=given.seed, progress=tell, **options)
            job.save(path, resume=True)

        return timed(work, f"{name}-{n}.jsonl", write)

    for arm in (arm for arm in ("plain", "replaced") if arm in given.parts):
        report(written(arm, arm, given.n), names, sources, real)
        seen = json.loads((work / f"{arm}.seen.json").read_text())
        left = len(search(names, seen)), len(search(list(map(surname, names)), seen))
        print("  training saw {} planted names whole, and {} surnames".format(*left))
        others = [(str(old), new) for old, own, new in zip(documents, planted, seen, strict=True) if old is own]
        print(f"  of the {len(others):,} sources with no planted name, {sum(a != b for a, b in others)} were changed")
    if "guard" in given.parts:
        report(written("plain", "guarded", given.guarded, sources=sources), names, sources, real)
    if "corpus" in given.parts:
        corpus(chosen, names, given.seed)
    if "misses" in given.parts:
        misses(whole, 100, given.seed)
    if "membership" in given.parts:
        membership(whole, test, valid)


if __name__ == "__main__":
    main()
