"""Models whose backbone is the hub's, with a cache that the tests fill themselves."""

import json
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import tiny
import torch
import transformers
from release.outputs import CORPUS, EXACT, command
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from ladida import Ladida, LadidaError
from ladida.storage.folder import NAMED, STARTER

COMMIT = "0123456789" * 4


def test_the_starter_writes_on_a_random_backbone_of_its_shape(hub):
    config = json.loads((STARTER / "config.json").read_bytes())
    assert config["backbone"] == "distilbert/distilgpt2"
    folder, shape = hub(config["backbone"], config["revisions"]["backbone"]), transformers.GPT2Config(n_layer=6)
    shape.save_pretrained(folder)
    with torch.device("meta"):
        weights = transformers.GPT2Model(shape).state_dict()
    noise = torch.randn(shape.vocab_size * shape.n_embd, generator=torch.Generator().manual_seed(0)).half() / 50
    weights = {name: noise[: x.numel()].view(x.shape).clone() for name, x in weights.items()}
    safetensors.torch.save_file(weights, folder / "model.safetensors")
    tokens = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokens += [f"Ġw{number}" for number in range(shape.vocab_size - len(tokens) - 1)] + ["<|endoftext|>"]
    words = Tokenizer(models.BPE({token: at for at, token in enumerate(tokens)}, []))
    words.pre_tokenizer, words.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token=tokens[-1]).save_pretrained(folder)

    text = command("generate", "--seed", "1", "--sentences", "2")
    shutil.rmtree(folder)  # 160 MB
    assert text.startswith("## Abstract\n\n")
    assert " w" in text


def test_the_large_starter_fits_a_backbone_of_its_shape_and_reads_no_weight_to_open(hub):
    """The backbone's file is all holes, so it takes no room."""
    config = json.loads((NAMED["starter-large"] / "config.json").read_bytes())
    folder = hub(config["backbone"], config["revisions"]["backbone"])
    sizes = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 24, "num_attention_heads": 32}
    (shape := transformers.LlamaConfig(vocab_size=49152, tie_word_embeddings=True, **sizes)).save_pretrained(folder)
    tiny.tokenizer().save_pretrained(folder)
    with torch.device("meta"):
        weights, end, header = dict(transformers.LlamaForCausalLM(shape).named_parameters()), 0, {}
    for name, x in weights.items():
        header[name] = {"dtype": "BF16", "shape": list(x.shape), "data_offsets": [end, end := end + 2 * x.numel()]}
    with (folder / "model.safetensors").open("wb") as file:
        file.write((1 << 16).to_bytes(8, "little") + json.dumps(header).encode().ljust(1 << 16))
        file.truncate(file.tell() + end)

    model = Ladida.load("starter-large", device="cpu", settings={"draw_facts": False})
    (folder / "model.safetensors").unlink()
    assert [slot.text for slot in model.plan(seed=1).layout if slot.text][:2] == ["Abstract", "History"]
    assert all(weight.any() and weight.dtype == torch.float32 for weight in model.preset.lora.parameters())
    assert set(model.preset.boilerplate) >= {"Geography", "Demographics"}


@pytest.fixture
def trained(stored, hub):
    """A model in `model/`, and the text that it writes. `pretrained/llama` is a copy of its backbone."""
    shutil.copytree("pretrained/llama", hub("someone/tiny", COMMIT))
    model = Ladida.train(CORPUS[:20], steps=1, preset="flat", settings=EXACT | {"backbone": "someone/tiny"})
    model.save("model")
    return model.generate(seed=1)


def on(backbone, model="model"):
    return Ladida.load(model, settings=EXACT | {"backbone": f"pretrained/{backbone}"})


def test_a_local_copy_serves_with_no_cache_and_after_saving_again(trained):
    shutil.rmtree("../hub")
    on("llama").save("again")
    assert Ladida.load("again", settings=EXACT).generate(seed=1) == trained
    assert json.loads(Path("again/config.json").read_bytes())["revisions"] == {"backbone": COMMIT}
    with pytest.raises(LadidaError, match="not the weights"):
        on("gpt2")


def test_the_releases_model_has_its_copy_checked_against_the_cache(trained):
    config = json.loads(Path("model/config.json").read_bytes())
    del config["training"]["digests"]
    Path("model/config.json").write_text(json.dumps(config))
    assert on("llama").generate(seed=1) == trained
    with pytest.raises(LadidaError, match="not the weights"):
        on("gpt2")
    shutil.rmtree("../hub")
    with pytest.raises(LadidaError, match="cannot be checked"):
        on("llama")
