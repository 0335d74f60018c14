"""The papers' own figures, as they print them. The text of LADIDA that we have lacks its Tables 3 and 7."""

DATA_SETS = ("rocstories", "wikisection", "arxiv")

Rows = dict[str, dict[str, tuple[str, ...]]]  # by data set, then by system

# Table 1: training and test documents, vocabulary, sentences a document, words a sentence, words a document.
STATISTICS: Rows = {
    "rocstories": {"": ("98k / 1.5k", "28,809", "5.0", "11.9", "58.4")},
    "wikisection": {"": ("2.16k / 0.3k", "29,517", "38.17", "26.63", "973.1")},
    "arxiv": {"": ("16k / 1k", "28,734", "146.5", "37.04", "5,275.6")},
}
# Table 2: S-PPL, MAUVE, LMM, SMM, Ord, Uniq, Div, Mem.
GENERATION: Rows = {
    "wikisection": {
        "people": ("", "1.0", "0.0", "0.0", "1.0", "21,276", "0.039", "0.22"),
        "time-control": ("6.99", "0.67", "0.213", "0.483", "0.93", "9,016", "0.0074", "0.28"),
        "gpt2": ("11.23", "0.76", "0.396", "0.411", "0.10", "11,737", "0.017", "0.29"),
        "ladida-c": ("11.95", "0.39", "0.319", "0.619", "0.32", "1,372", "0.0010", "0.53"),
        "ladida-v": ("10.05", "0.58", "0.249", "0.303", "0.36", "12,210", "0.024", "0.27"),
        "ladida-cv": ("5.72", "0.65", "0.078", "0.338", "0.83", "8,232", "0.0097", "0.23"),
    },
    "rocstories": {
        "people": ("", "1.0", "0.0", "", "", "4,720", "0.350", "0.345"),
        "time-control": ("16.10", "0.662", "0.410", "", "", "3,222", "0.302", "0.327"),
        "gpt2": ("61.37", "0.880", "0.078", "", "", "3,534", "0.338", "0.489"),
        "ladida-c": ("13.21", "0.365", "0.031", "", "", "1,712", "0.025", "0.565"),
        "ladida-v": ("1.68", "0.855", "0.015", "", "", "4,100", "0.403", "0.359"),
        "ladida-cv": ("1.52", "0.929", "0.032", "", "", "4,096", "0.408", "0.344"),
    },
    "arxiv": {"ladida-cv": ("", "0.985")},  # from section 5.2
}
# Table 4: story-like and style similarity.
RATINGS: Rows = {
    "rocstories": {"time-control": ("2.367", "3.467"), "gpt2": ("3.300", "3.114"), "ladida-cv": ("3.667", "4.133")}
}
# Table 5: seconds for one document on a GTX 1080.
SECONDS: Rows = {"arxiv": {"opt-lora": ("483.8",), "ladida-cv": ("223",), "ladida-v": ("17.7",)}}
# Table 6: BLEU and ROUGE-1.
RECONSTRUCTION: Rows = {
    "wikisection": {"ladida-v": ("0.439", "0.687"), "ladida-cv": ("0.423", "0.671")},
    "rocstories": {"ladida-v": ("0.5626", "0.721"), "ladida-cv": ("0.531", "0.724")},
}

# Drissi et al., Table 1: validation perplexity.
OUTLINE_PERPLEXITY = {"outline": "45.63", "outline-conv": "21.08", "outline-conv-ha": "20.49", "prompt-conv": "30.96"}
# Their Table 2: global coherence and quality.
OUTLINE_RATINGS = {
    "prompt to article": ("3.36", "2.91"),
    "generated outline to article": ("2.54", "2.26"),
    "real outline to article": ("3.14", "2.90"),
}


def rows(figures: Rows, data_set: str | None, system: str | None = None) -> list[list[str]]:
    """In italics: those of one data set or of all, and of one system or of all."""
    return [
        [f"*{' on '.join(filter(None, (name, where)))}, published*", *(value and f"*{value}*" for value in values)]
        for where, systems in figures.items()
        for name, values in systems.items()
        if data_set in (None, where) and system in (None, name)
    ]
