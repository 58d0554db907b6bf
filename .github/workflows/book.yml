name: book

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    env:
      NEWEST_PYTHON: "3.14"
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
      # The test would skip if the download failed, so the download comes first and must succeed.
      - name: Filtering the raw Zenodo file gives the authors' table
        run: |
          .venv/bin/python -c 'from lamelkit.datasets import fetch; fetch("BigSolDBv2.0.csv")'
          .venv/bin/pytest -m network
      - uses: actions/upload-pages-artifact@v3
        with:
          path: _build/html

  publish:
    if: github.event_name == 'push'
    needs: check
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v4
