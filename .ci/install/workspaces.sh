#!/usr/bin/env bash
source .ci/lib
debian util-linux
conda go go-nocgo
node typescript typescript@5.9.3
# Wheels, so that the tests can fill virtual environments with no network.
once wheels python3 -m pip download --quiet --dest "$TRIBUNAL_TOOLS/wheels" pytest==8.4.2 setuptools==80.9.0 six==1.17.0

# The tests also run as an ordinary user, who cannot read a toolchain in root's home folder.
copy_rust() {
  mkdir "$TRIBUNAL_TOOLS/rust"
  cp -r "$1/bin" "$1/lib" "$TRIBUNAL_TOOLS/rust"
}
once rust copy_rust "$(rustc --print sysroot)" "$(rustc --version)"
