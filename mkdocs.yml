site_name: tensorkit
site_description: Fast tensor decompositions and completion
# With plain .html links and no web fonts, the site also works from a folder, with no network.
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/hooks.py]
extra_css: [style.css]
extra:
  generator: false

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  palette:
    primary: blue grey
  features: [navigation.tabs, navigation.footer]

markdown_extensions:
  - admonition
  - tables
  - toc: {permalink: true, toc_depth: 3}
  - pymdownx.highlight
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            # Types and defaults stand in the signatures, and a shared entry names several arguments.
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            line_length: 80
            show_bases: false
            show_if_no_docstring: true
            show_attribute_values: false
            show_labels: false
            show_root_heading: true
            show_root_toc_entry: false
            show_root_full_path: false
            show_source: false

nav:
  - Start:
      - index.md
      - tutorial.md
      - choosing.md
      - moving.md
      - matlab.md
  - Guide:
      - data.md
      - files.md
      - decompositions.md
      - constraints.md
      - algorithms.md
      - completion.md
      - ratings.md
      - diagnostics.md
      - results.md
      - pictures.md
      - operations.md
      - beyond-memory.md
      - command-line.md
  - Applications:
      - applications/README.md
      - applications/fluorescence.md
      - applications/customers.md
      - applications/email.md
      - applications/links.md
      - applications/tags.md
      - applications/eeg.md
      - applications/images.md
      - applications/traffic.md
  - Reference:
      - reference/solvers.md
      - reference/results.md
      - reference/data.md
      - reference/operations.md
      - reference/diagnostics.md
      - reference/constraints.md
      - reference/plot.md
      - reference/estimators.md
      - reference/matlab-classes.md
      - reference/matlab-functions.md
  - About:
      - performance.md
      - limits.md
      - file-format.md
      - architecture.md
