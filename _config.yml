title: lamelkit
author: the lamelkit authors
copyright: "2026"
only_build_toc_files: true
exclude_patterns: [".venv*", ".tools", "_build", "executed"]

# `lamelkit book` executes the chapters with papermill before Jupyter Book sees them.
execute:
  execute_notebooks: "off"

parse:
  myst_enable_extensions: [dollarmath, colon_fence]

html:
  home_page_in_navbar: true

sphinx:
  extra_extensions:
    - sphinx.ext.autodoc
    - sphinx.ext.napoleon
    - sphinx-mathjax-offline
  config:
    autodoc_typehints: none
    autodoc_member_order: bysource
    napoleon_use_ivar: true
    # Other libraries' types cannot be linked without the network.
    nitpick_ignore_regex: [["py:class", "(numpy|pandas|rdkit)\\..*"]]
    myst_heading_anchors: 3
    nb_merge_streams: true
    html_static_path: [book/static]
    html_css_files: [book.css]
    html_theme_options:
      navigation_with_keys: false
