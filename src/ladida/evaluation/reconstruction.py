"""How closely decoded sentences match their originals: BLEU and ROUGE-1, both from 0 to 1."""

from collections import Counter
from collections.abc import Sequence

from ladida.evaluation.scores import Undefined, pooled
from ladida.evaluation.words import tokenize


def bleu(decoded: Sequence[str], originals: Sequence[str]) -> float:
    """sacreBLEU's corpus score over the metric tokenizer's words, so that it holds for any script."""
    try:
        from sacrebleu import BLEU
    except ImportError as error:
        raise Undefined("BLEU needs sacrebleu: pip install 'ladida[evaluate]'") from error
    pairs = [(" ".join(tokenize(a)), " ".join(tokenize(b))) for a, b in zip(decoded, originals, strict=True)]
    if not pairs:
        raise Undefined("too little text")
    ours, theirs = zip(*pairs, strict=True)
    return min(1.0, BLEU(tokenize="none", force=True).corpus_score(ours, [theirs]).score / 100)


def rouge1(decoded: Sequence[str], originals: Sequence[str]) -> float:
    """The mean F-score of shared words, over the sentences whose original has any."""
    scores = []
    for a, b in zip(decoded, originals, strict=True):
        ours, theirs = Counter(tokenize(a)), Counter(tokenize(b))
        if theirs:
            scores.append((2 * (ours & theirs).total() / (ours.total() + theirs.total()), 1))
    return pooled(scores)
