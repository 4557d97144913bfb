# `make docs` builds this. docs/hooks.py adds the README, the changelog and the generated pages.
site_name: blokus-env
site_description: Blokus for reinforcement learning
copyright: MIT licence. Blokus is a trademark of Mattel, with which this project is not affiliated.
site_dir: build/site
use_directory_urls: false
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
watch: [README.md, CHANGELOG.md, blokus_env, agents]

nav:
  - Home: index.md
  - Train with your library:
      - RL libraries: libraries.md
      - The environment: environment.md
      - JAX: jax.md
      - Rules and variants: rules.md
  - Evaluate:
      - Matches and ratings: evaluation.md
      - The benchmark: benchmark.md
      - Reviewing a game: review.md
      - Pentobi and GTP: gtp.md
  - Experiment:
      - Training: training.md
      - Extending the trainer: extending.md
      - Other players and boards: populations.md
      - Search: search.md
      - Exporting a policy: export.md
      - Notebooks: notebooks.md
  - Games:
      - Playing on a board: play.md
      - Records: records.md
      - Pictures: pictures.md
  - Figures:
      - Shipped weights: pretrained.md
      - Strength: strength.md
      - Speed: speed.md
  - Project:
      - Changelog: changelog.md
      - Contributing: development.md
  - Reference: # the last section, to which the hook adds a page for each public module
      - Overview: reference.md
      - Commands: commands.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # the reader's own, so that the site fetches nothing from elsewhere
  icon:
    logo: material/puzzle
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search:
      separator: '[\s\-.,:()`"/]+'
  - mkdocstrings:
      handlers:
        python:
          paths: [., agents]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_symbol_type_heading: true
            show_source: false
            show_labels: false
            separate_signature: true
            show_signature_annotations: true
            line_length: 80
            merge_init_into_class: true
            inherited_members: true
            members_order: source
            filters: ["!^_", "!^model_"]
            docstring_section_style: list
            docstring_options:
              warn_missing_types: false
              returns_named_value: false
              returns_multiple_items: false
