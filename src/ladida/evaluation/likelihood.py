"""Metrics made of any model's log-likelihoods: perplexity and prompt relevance."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from ladida.documents.units import Document
from ladida.evaluation.scores import Score, Undefined, pooled, ratio_score
from ladida.evaluation.words import tokenize

CHOICES = 10

# The negative log-likelihood of each text after its prompt, for (prompt, text) pairs.
PromptScorer = Callable[[Sequence[tuple[str, str]]], Sequence[float]]


def perplexity(losses: Iterable[tuple[float, float]]) -> float:
    """From (negative log-likelihood in nats, tokens) pairs. It is S-PPL if each sentence was given its own vector."""
    return math.exp(pooled(list(losses)))


def perplexity_score(losses: Iterable[tuple[float, float]], seed: int = 0) -> Score:
    """`perplexity` with its interval. Give one pair per document: a document's sentences are not independent."""
    return ratio_score(list(losses), np.random.default_rng(seed), np.exp)


def word_perplexity(losses: Iterable[float], texts: Iterable[str]) -> float:
    """Perplexity per word of the metric tokenizer, which compares models whose tokens differ."""
    return perplexity(zip(losses, (len(tokenize(text)) for text in texts), strict=True))


def prompt_relevance(documents: Sequence[Document], scorer: PromptScorer, *, seed: int = 0) -> float:
    """How often a document is likelier under its own prompt than under nine others (Fan et al. 2018). Chance is 0.1."""
    return float(np.mean(prompt_hits(documents, scorer, seed=seed)))


def prompt_hits(documents: Sequence[Document], scorer: PromptScorer, *, seed: int = 0) -> np.ndarray:
    """For each document with a prompt, 1 if its own wins. Ties share the point."""
    own = [(document.prompt, str(document).strip()) for document in documents if document.prompt]
    prompts = {prompt: i for i, prompt in enumerate(dict.fromkeys(prompt for prompt, _ in own))}
    if len(prompts) < CHOICES:
        raise Undefined(f"needs documents with {CHOICES} different prompts")
    rng, listed, pairs = np.random.default_rng(seed), list(prompts), []
    for prompt, text in own:
        steps = 1 + rng.choice(len(listed) - 1, CHOICES - 1, replace=False)
        pairs += [(listed[(prompts[prompt] + step) % len(listed)], text) for step in (0, *steps)]
    losses = np.asarray(scorer(pairs)).reshape(-1, CHOICES)
    best = losses == losses.min(axis=1, keepdims=True)
    return best[:, 0] / best.sum(axis=1)
