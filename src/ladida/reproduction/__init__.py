"""Each paper's experiments, from a corpus to its tables. docs/reproduce.md describes them."""
