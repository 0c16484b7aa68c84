# Checks every commit since the release before.
gate:
  image: rust:1.95
  rules:
    - if: $CI_COMMIT_TAG =~ /^v/
  variables:
    GIT_DEPTH: "0"
  before_script:
    - cargo install --locked --git https://github.com/OWNER/tribunal
  script:
    - git fetch --quiet --tags origin
    - previous=$(git describe --tags --abbrev=0 --first-parent --match 'v*' "$CI_COMMIT_SHA^")
    - tribunal gate "refs/tags/$previous..$CI_COMMIT_SHA" --remote origin
