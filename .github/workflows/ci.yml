name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    container:
      image: debian:12
      # The sanitizers need `setarch -R`.
      options: --security-opt seccomp=unconfined
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v4
      - run: .ci/run
