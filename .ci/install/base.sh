#!/usr/bin/env bash
source .ci/lib
debian shellcheck bubblewrap iproute2 openssh-client python3 python3-venv
pypi lint ruff mypy
