name: CI
on: [push, pull_request]
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: bash .ci/run
        env:
          # The CPU build of torch; the default one brings several gigabytes of CUDA.
          PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

  # The other platforms that the README claims. Windows has no make, so these follow the manual's steps without it.
  platforms:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: macos-latest, python: "3.12", tests: tests }
          - { os: ubuntu-latest, python: "3.14", tests: tests }
          # The end-to-end tests send signals that Windows does not have.
          - { os: windows-latest, python: "3.12", tests: tests/unit tests/findings }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install --constraint constraints.txt --editable ".[dev,assignments]"
      - run: python -m exemplars run 03 09 11 -p small True --html
      - run: python -m pytest -n 2 ${{ matrix.tests }}
