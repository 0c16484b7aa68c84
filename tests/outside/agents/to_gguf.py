"""Downloads a small Llama-shaped model with tied embeddings, and writes it as llama.cpp reads it."""

import json
import sys
from pathlib import Path

import gguf
import numpy
from huggingface_hub import snapshot_download

folder = Path(snapshot_download(sys.argv[1], allow_patterns=["*.json", "model.safetensors", "merges.txt"], ignore_patterns=["*/*"]))
config = json.loads((folder / "config.json").read_text())
writer = gguf.GGUFWriter(sys.argv[2], "llama")
writer.add_block_count(config["num_hidden_layers"])
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_head_count(config["num_attention_heads"])
writer.add_head_count_kv(config["num_key_value_heads"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_rope_freq_base(config["rope_theta"])

tokenizer = json.loads((folder / "tokenizer.json").read_text())
tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
special = {token["content"] for token in tokenizer["added_tokens"]}
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(tokens)
writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)

stored = (folder / "model.safetensors").read_bytes()
start = 8 + int.from_bytes(stored[:8], "little")
names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for name, tensor in json.loads(stored[8:start]).items():
    if name == "__metadata__":
        continue
    first, last = tensor["data_offsets"]
    # A bfloat16 is the upper half of a float32.
    halves = numpy.frombuffer(stored[start + first : start + last], numpy.uint16)
    values = (halves.astype(numpy.uint32) << 16).view(numpy.float32).reshape(tensor["shape"])
    # llama.cpp rotates neighbouring pairs, where the original pairs each half of a head with the other.
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}.get(name.split(".")[-2])
    if heads:
        values = values.reshape(heads, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
    name = names.get_name(name, try_suffixes=[".weight"])
    if values.ndim == 1:
        writer.add_tensor(name, values)
    else:
        kind = gguf.GGMLQuantizationType.Q8_0
        writer.add_tensor(name, gguf.quants.quantize(values, kind), raw_dtype=kind)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
