"""Finding the passage in an answer, among what a chat model says around it. The phrases known here are English."""

import re

_TAG = r"(?:think|thinking|thought|reasoning)"
_REASONING = re.compile(rf"\A.*(?:</{_TAG}>|\[/THINK\]|<\|channel\|>final<\|message\|>)", re.DOTALL | re.IGNORECASE)
_UNFINISHED = re.compile(rf"(?:<{_TAG}>|\[THINK\]|<\|channel\|>).*", re.DOTALL | re.IGNORECASE)
_REFUSAL = re.compile(
    r"\A[^\"“]{0,80}?\b(?:I(?: can(?:no|['’])t| won['’]t| will not|(?:['’]m| am) (?:unable|not able) to| must decline)"
    r" (?:help with|help you|assist|comply|fulfil+|provide|write th|create|generate|produce|continue th|do that)"
    r"|as an AI\b|as a language model)",
    re.IGNORECASE,
)
_PIECE = (
    r"(?:report|text|passage|paragraph|section|sentence|document|article|story|narrative|heading|title|list|table"
    r"|continuation|version|draft|summary|description|response|answer|example|request)s?\b"
)
_PREAMBLE = re.compile(
    rf"\A\s*[*_]*(?:(?:Sure|Certainly|Of course|Okay|OK|Absolutely)(?: thing)?(?:!|[,.](?=\s+(?:[Hh]ere|I))|\.$)"
    rf"|(?:[Hh]ere(?:['’]s| is| are)|Below (?:is|are)|I(?: can|['’]ll| will|['’]d be happy to) (?:write|help|continue))"
    rf"\b[^\n.:]*?(?:{_PIECE}[^\n.:]*[.:]?|:[*_]*$)|Here you go[.:!])[*_]*",
    re.MULTILINE,
)
_FAREWELL = re.compile(
    rf"(?:^|(?<=[.!?] ))[(*_]*(?:(?:Please )?[Ll]et me know if|I hope (?:this|that) (?:helps|meets|{_PIECE})"
    rf"|Would you like me to|Feel free to (?:ask|adjust|modify|let)|Note: (?:I|This|The|All) [^\n]*{_PIECE}).*",
    re.MULTILINE | re.DOTALL,
)
_WRAPPED = re.compile(r"\A\s*```(?:markdown|md|text)?\n(.*?)(?:\n```\s*)?\Z", re.DOTALL)
# A small model copies the prompt's facts, and its tags, which it may misspell.
_TAGS = re.compile(r"<fact\w*>.*?</fact\w*>|</?(?:document|passage|example|following)>|^</?\w+>$", re.DOTALL | re.M)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ufffd]")
_RULES = re.compile(r"\A\s*---+\s*\n|\s---+\s*\Z")


def reasons(text: str) -> bool:
    """Whether it has a block of reasoning, whole or not."""
    return bool(_REASONING.search(text) or _UNFINISHED.search(text))


def without_reasoning(text: str) -> str:
    """A chat template may have opened the block itself, so all that precedes a closing tag goes."""
    return _UNFINISHED.sub("", _REASONING.sub("", text))


def refuses(text: str) -> bool:
    return bool(_REFUSAL.match(text.strip()))


def passage(text: str, code: bool) -> str:
    """Without preamble or farewell. Unless `code` is wanted, a fence around the whole goes too."""
    text = _CONTROL.sub("", text)
    text = text if code and not text.lstrip().startswith("<") else _TAGS.sub("", text)
    while found := _PREAMBLE.match(text):
        text = text[found.end() :]
    text = _RULES.sub("", _FAREWELL.sub("", text))
    return found[1] if not code and (found := _WRAPPED.match(text)) else text
