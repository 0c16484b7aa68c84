#!/usr/bin/env bash
source .ci/lib
debian cmake make g++ ruby default-jdk-headless mono-mcs
node runners jest@29.7.0 vitest@3.2.4 mocha@11.7.4 pnpm@9.15.9
pypi managers uv==0.9.5 poetry==2.2.1 tox==4.31.0
conda mise mise
