#!/usr/bin/env bash
source .ci/lib
debian golang-golang-x-mod-dev golang-golang-x-crypto-dev
conda go go-nocgo
pypi format blake3 'securesystemslib[crypto]==1.6.0'
