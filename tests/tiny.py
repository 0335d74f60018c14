"""Builds the tiny models and the made-up reports that the tests use."""

import random
import socket

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

THINGS = ["pump", "valve", "boiler", "crane", "router", "turbine", "sensor", "furnace", "lift", "filter"]
FAULTS = ["leaked", "stalled", "cracked", "overheated", "jammed", "rattled", "froze"]
PLACES = ["north hall", "cellar", "roof", "yard", "dock", "old wing"]
TIMES = ["at dawn", "at noon", "on Monday", "on Friday", "after the storm", "during the night"]
FIXES = ["replaced", "cleaned", "restarted", "welded", "oiled", "tested"]


def reports(count, seed=0):
    rng = random.Random(seed)

    def one():
        thing = rng.choice(THINGS)
        cause = [
            f"The {thing} in the {rng.choice(PLACES)} {rng.choice(FAULTS)} {rng.choice(TIMES)}."
            for _ in range(rng.randint(1, 3))
        ]
        fix = [
            f"We {rng.choice(FIXES)} the {rng.choice(THINGS)} {rng.choice(TIMES)}." for _ in range(rng.randint(1, 3))
        ]
        return f"## Cause\n\n{' '.join(cause)}\n\n## Fix\n\n{' '.join(fix)}\n"

    return [one() for _ in range(count)]


def tokenizer():
    core = Tokenizer(models.BPE())
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=460, special_tokens=["<|endoftext|>"], initial_alphabet=alphabet, show_progress=False
    )
    core.train_from_iterator([text.replace("\n\n", "\n\n ") for text in reports(200)], trainer)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token="<|endoftext|>", bos_token="<|endoftext|>", pad_token="<|endoftext|>"
    )


def backbone(folder, architecture):
    words = tokenizer()
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "max_position_embeddings": 128}
    extra = {
        "gpt2": {},
        "llama": {"intermediate_size": 128, "num_key_value_heads": 2},
        "gpt_neox": {"intermediate_size": 128},
        "opt": {"ffn_dim": 128, "word_embed_proj_dim": 32, "pad_token_id": 0},
        "mistral": {"intermediate_size": 128, "num_key_value_heads": 2, "sliding_window": 96},
        "granite": {"intermediate_size": 128, "logits_scaling": 4.0},
    }[architecture]
    config = transformers.AutoConfig.for_model(
        architecture, vocab_size=len(words), bos_token_id=0, eos_token_id=0, initializer_range=0.1, **sizes, **extra
    )
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    words.save_pretrained(folder)
    return str(folder)


def wide_llama(folder, kept_heads=2, tied=True):
    """The smallest that the compiled kernels take. A few of its channels are huge, as a real model's are."""
    sizes = {"hidden_size": 128, "intermediate_size": 192, "num_hidden_layers": 2, "max_position_embeddings": 256}
    heads = {"num_attention_heads": 4, "num_key_value_heads": kept_heads, "head_dim": 64}
    config = transformers.LlamaConfig(
        vocab_size=512,
        bos_token_id=0,
        eos_token_id=0,
        initializer_range=0.06,
        tie_word_embeddings=tied,
        **sizes,
        **heads,
    )
    torch.manual_seed(0)
    model = transformers.LlamaForCausalLM(config)
    for layer in model.model.layers:
        layer.post_attention_layernorm.weight.data.uniform_(0.5, 1.5)[[3, 77]] = 8
    model.bfloat16().save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return str(folder)


def seq2seq(path, architecture, width=48, layers=1, heads=4, positions=128, spread=0.1):
    words, ids = tokenizer(), {"pad_token_id": 0, "eos_token_id": 0, "decoder_start_token_id": 0}
    if architecture == "t5":  # which has no line break, but spare tokens
        words.backend_tokenizer.normalizer = normalizers.Replace("\n", " ")
        words.add_special_tokens({"extra_special_tokens": ["<spare>"]})
        sizes = {"d_kv": 8, "d_ff": 64, "num_layers": layers, "num_heads": heads}
    else:
        each = {"layers": layers, "attention_heads": heads, "ffn_dim": 4 * width}
        sizes = {f"{side}_{name}": value for side in ("encoder", "decoder") for name, value in each.items()}
        sizes |= {"max_position_embeddings": positions, "init_std": spread, "bos_token_id": 0}
    config = transformers.AutoConfig.for_model(architecture, vocab_size=len(words), d_model=width, **ids, **sizes)
    torch.manual_seed(0)
    transformers.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(path)
    words.save_pretrained(path)
    return str(path)


def encoder(folder, seed=0):
    words = tokenizer()
    words.model_max_length = 128
    config = transformers.BertConfig(
        vocab_size=len(words), hidden_size=48, num_hidden_layers=1, num_attention_heads=2, intermediate_size=64
    )
    torch.manual_seed(seed)
    transformers.BertModel(config).save_pretrained(folder)
    words.save_pretrained(folder)
    return str(folder)


def port():
    """One that is free on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def named_reports(count):
    """Labelled reports, each of which names one place twice."""
    rng = random.Random(0)
    places = [rng.choice(["Ada", "Bex", "Cy", "Dov", "Eli", "Fay", "Gus", "Hal"]) + "ton" for _ in range(count)]
    return [
        {
            "text": text.replace("\n\nThe", f"\n\nAt {place} the").replace("\n\nWe", f"\n\nAt {place} we"),
            "label": "ab"[at % 2],
        }
        for at, (text, place) in enumerate(zip(reports(count), places, strict=True))
    ]
