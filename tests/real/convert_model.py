# /// script
# requires-python = ">=3.11"
# dependencies = ["gguf==0.19.0", "huggingface-hub", "numpy"]
# ///
"""Fetches a SmolLM2 model and writes it as 8-bit GGUF. Usage: uv run THIS_FILE MODEL_NAME FILE

conda-forge's llama.cpp has no converter, and the upstream one needs PyTorch.
"""

import json
import struct
import sys
from pathlib import Path

import gguf
import numpy
from huggingface_hub import snapshot_download

FILES = ["config.json", "tokenizer*.json", "model.safetensors"]
EIGHT_BITS = gguf.GGMLQuantizationType.Q8_0


def describe_network(writer, config):
    for add, key in [
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
    ]:
        add(config[key])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def describe_tokenizer(writer, folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    by_id = {number: text for text, number in tokenizer["model"]["vocab"].items()}
    control = {token["id"] for token in tokenizer["added_tokens"] if token["special"]}
    ids = range(len(by_id))
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([by_id[number] for number in ids])
    writer.add_token_types(
        [gguf.TokenType.CONTROL if number in control else gguf.TokenType.NORMAL for number in ids]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)
    writer.add_add_bos_token(False)


def tensors(file):
    """NumPy has no bfloat16, which is the upper half of a float32."""
    with file.open("rb") as stream:
        (size,) = struct.unpack("<Q", stream.read(8))
        index = json.loads(stream.read(size))
        index.pop("__metadata__", None)
        for name, entry in index.items():
            if entry["dtype"] != "BF16":
                sys.exit(f"{name} is {entry['dtype']}; this converter reads only BF16")
            start, end = entry["data_offsets"]
            stream.seek(8 + size + start)
            halves = numpy.frombuffer(stream.read(end - start), numpy.uint16)
            values = numpy.left_shift(halves, 16, dtype=numpy.uint32).view(numpy.float32)
            yield name, values.reshape(entry["shape"])


def interleaved(weights, heads):
    """Transformers rotates each head's first half against its second; llama.cpp, adjacent rows."""
    rows = numpy.arange(len(weights)).reshape(heads, 2, -1)
    return weights[rows.transpose(0, 2, 1).ravel()]


def convert(folder, file):
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(file, "llama")
    describe_network(writer, config)
    describe_tokenizer(writer, folder)
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in tensors(folder / "model.safetensors"):
        if name.endswith("q_proj.weight"):
            weights = interleaved(weights, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            weights = interleaved(weights, config["num_key_value_heads"])
        new_name = names.get_name(name, try_suffixes=[".weight"])
        if weights.ndim == 1:
            writer.add_tensor(new_name, weights)
        else:
            writer.add_tensor(new_name, gguf.quantize(weights, EIGHT_BITS), raw_dtype=EIGHT_BITS)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    model, output = sys.argv[1:]
    convert(Path(snapshot_download(model, allow_patterns=FILES)), output)
