# Checks every commit since adoption.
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
    - tribunal gate --all "$CI_COMMIT_SHA" --remote origin
