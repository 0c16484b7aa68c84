#!/usr/bin/env bash
source .ci/lib
conda llama 'llama.cpp=*=cpu*' &
server=$!
pypi llama-tools gguf==0.17.1 huggingface_hub

convert() {
  mkdir "$TRIBUNAL_TOOLS/llama-model"
  "$TRIBUNAL_TOOLS/llama-tools/bin/python" tests/outside/agents/to_gguf.py "$1" "$TRIBUNAL_TOOLS/llama-model/model.gguf"
}
once llama-model convert HuggingFaceTB/SmolLM2-135M-Instruct
wait "$server"
