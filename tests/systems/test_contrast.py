import numpy as np
import pytest
import tiny
import torch

from ladida import Ladida, LadidaError
from ladida.engine.lora import LoraModel
from ladida.engine.pretrained import fetch
from ladida.engine.sampling import Sampling
from ladida.systems.facts import contrast, decoding

HALF = torch.full((3,), 0.5)


def test_it_favours_what_the_amateur_misses_but_never_the_implausible():
    writer, amateur = torch.tensor([[0.5, 0.45, 0.001]]).log(), torch.tensor([[0.9, 0.1, 1e-12]]).log()
    assert contrast.contrasted(writer, amateur, HALF)[0].argsort(descending=True).tolist() == [1, 0, 2]
    assert contrast.contrasted(writer, writer + 3, HALF)[0, :2].tolist() == pytest.approx(writer.log_softmax(1)[0, :2])


def test_it_leaves_names_and_the_middle_of_a_word_or_a_number_to_the_writer(facts_model):
    model = facts_model.preset.model
    strengths = contrast.ContrastiveDecoder(model, model, 0.5).strengths
    firsts = [tokens[0] for tokens in model.tokenize(["q", "7", " Monday", " the", " The", "."])]
    assert strengths[firsts].tolist() == [0, 0, 0, 0.5, 0.5, 0.5]
    writer, amateur = torch.tensor([[0.5, 0.45, 0.05]]).log(), torch.tensor([[0.9, 0.05, 0.05]]).log()
    torch.testing.assert_close(contrast.contrasted(writer, amateur, torch.tensor([0, 0.5, 0.5])), writer)


class Recorded(decoding.TokenRow):
    """It keeps the logits of each step with the text that they follow, and now and then goes back."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        super().__init__(rng.integers(1, 400, 5 + 9 * seed).tolist(), rng)
        self.left, self.seen = 12 + 10 * seed, []

    expected = property(lambda self: self.left)

    def adjust(self, logits):
        self.seen.append((list(self.tokens), logits[1:400].clone()))

    def push(self, token):
        self.left -= 1
        self.withdraw(2) if self.left % 7 == 3 else self.tokens.append(token)


@pytest.mark.parametrize("precision", ["float32", "auto"])
def test_both_models_read_the_same_text_in_any_batch(tmp_path, precision, monkeypatch):
    paths = tiny.wide_llama(tmp_path / "writer"), tiny.wide_llama(tmp_path / "amateur", 1, False)
    models = [LoraModel(fetch(path), torch.device("cpu"), precision, 128, 1, 0) for path in paths]
    monkeypatch.setattr(decoding.CompiledDecoder, "most_rows", 2)
    monkeypatch.setattr(contrast, "SET_BACK", 0.0)
    monkeypatch.setattr(contrast, "PLAUSIBLE", 99.0)
    rows = [Recorded(seed) for seed in range(4)]
    decoding.decode(decoder := contrast.ContrastiveDecoder(*models, 0.7), rows, Sampling(1, 1), 64)

    @torch.no_grad()
    def afresh(model, tokens):
        if model.compiles:
            return model.compiled().read([(model.compiled().text(1), tokens, 1)])
        return model.outputs(model.embed(torch.tensor([tokens])))[:, -1]

    for tokens, logits in (pair for row in rows for pair in row.seen):
        exact = contrast.contrasted(*(afresh(model, tokens) for model in models), decoder.strengths)
        torch.testing.assert_close(logits, exact[0, 1:400], atol=1e-3, rtol=0)


def test_the_settings_choose_the_amateur_and_its_strength(facts_folder, facts_model, tmp_path):
    settings = {"precision": "float32", "amateur": tiny.backbone(tmp_path, "llama")}
    plain = facts_model.generate(4, seed=0)
    assert Ladida.load(facts_folder, settings=settings | {"contrast": 0}).generate(4, seed=0) == plain
    assert Ladida.load(facts_folder, settings=settings | {"contrast": 3}).generate(4, seed=0) != plain


def test_an_amateur_that_cannot_serve_is_refused_with_a_way_out(facts_folder, tmp_path):
    for amateur, cause in [(tiny.wide_llama(tmp_path), "the backbone's tokens"), (tmp_path / "gone", "no such folder")]:
        with pytest.raises(LadidaError, match=rf"{cause}.*contrast=0"):
            Ladida.load(facts_folder, settings={"amateur": str(amateur)}).generate()
