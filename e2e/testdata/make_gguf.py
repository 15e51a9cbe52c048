"""Fetches SmolLM2-135M-Instruct from Hugging Face, and converts it for llama.cpp.

    make_gguf.py OUT   writes the model to the file OUT

llama.cpp's own converter needs PyTorch. This one knows a single model, and needs NumPy.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"

Tensor = NDArray[np.float32]


def fetch(name: str) -> Path:
    """Download one of the model's files."""
    return Path(hf_hub_download(MODEL, name, revision=REVISION))


def fetch_json(name: str) -> Any:
    """Download and parse one of the model's JSON files."""
    return json.loads(fetch(name).read_bytes())


def read_tensors(path: Path) -> Iterator[tuple[str, Tensor]]:
    """Read a safetensors file of bfloat16, which is the top half of a float32."""
    data = path.read_bytes()
    body = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:body])
    header.pop("__metadata__", None)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            sys.exit(f"{name} is {entry['dtype']}, and only BF16 can be converted")
        start, end = entry["data_offsets"]
        halves = np.frombuffer(data[body + start : body + end], dtype="<u2")
        floats = (halves.astype(np.uint32) << 16).view(np.float32)
        yield name, floats.reshape(entry["shape"])


def interleave(weights: Tensor, heads: int) -> Tensor:
    """Reorder each head's rows: llama.cpp rotates neighbours, not halves."""
    halves = weights.reshape(heads, 2, -1, weights.shape[1])
    return halves.swapaxes(1, 2).reshape(weights.shape)


def add_shape(out: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    """Describe the network."""
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(out: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    """Describe the vocabulary and the chat template."""
    tokenizer = fetch_json("tokenizer.json")
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    control, normal = gguf.TokenType.CONTROL, gguf.TokenType.NORMAL
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types([control if token in special else normal for token in tokens])
    out.add_token_merges(tokenizer["model"]["merges"])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)
    out.add_chat_template(fetch_json("tokenizer_config.json")["chat_template"])


def add_weights(out: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    """Add the tensors under llama.cpp's names, the matrices in eight bits."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in read_tensors(fetch("model.safetensors")):
        if ".q_proj." in name:
            weights = interleave(weights, config["num_attention_heads"])
        elif ".k_proj." in name:
            weights = interleave(weights, config["num_key_value_heads"])
        renamed = names.get_name(name, try_suffixes=[".weight"])
        if renamed is None:
            sys.exit(f"llama.cpp has no name for {name}")
        kinds = gguf.GGMLQuantizationType
        kind = kinds.Q8_0 if weights.ndim == 2 else kinds.F32
        out.add_tensor(renamed, gguf.quantize(weights, kind), raw_dtype=kind)


def main() -> None:
    """Write the file that the command line names."""
    config = fetch_json("config.json")
    out = gguf.GGUFWriter(sys.argv[1], "llama")
    out.add_name(MODEL)
    add_shape(out, config)
    add_tokenizer(out, config)
    add_weights(out, config)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    main()
