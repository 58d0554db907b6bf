format: jb-book
root: book/intro
parts:
  - caption: The paper
    chapters:
      - file: notebooks/setup
      - file: notebooks/boobier
      - file: notebooks/bigsoldb
      - file: notebooks/interpretability
      - file: notebooks/qm9
      - file: notebooks/baselines
      - file: notebooks/sensitivity
      - file: book/what-reproduces
  - caption: Beyond the paper
    chapters:
      - file: notebooks/bayesian
      - file: notebooks/your_data
  - caption: Reference
    chapters:
      - file: book/command-line
      - file: book/python
      - file: book/method
      - file: book/data
      - file: book/qm9-data
      - file: book/benchmarks
      - file: book/building
