#!/usr/bin/env bash
source .ci/lib
debian postgresql openssl
