# `make docs` builds this with Zensical, from the pages that docs/stage.py gathers.
site_name: blokus-env
site_description: Blokus for reinforcement learning
copyright: MIT licence. Blokus is a trademark of Mattel, with which this project is not affiliated.
docs_dir: build/pages
site_dir: build/site
use_directory_urls: false

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Guides:
      - Training: training.md
      - Extending the trainer: extending.md
      - Other players and boards: populations.md
      - RL libraries: libraries.md
      - JAX: jax.md
      - Language models: chat.md
      - Matches and ratings: evaluation.md
      - The benchmark: benchmark.md
      - Search: search.md
      - Exact answers: solving.md
      - Pentobi and GTP: gtp.md
      - Playing on a board: play.md
      - Reviewing a game: review.md
      - Notebooks: notebooks.md
      - Pictures: pictures.md
      - Exporting a policy: export.md
  - Reference:
      - Modules and limits: reference.md
      - Rules and variants: rules.md
      - The environment: environment.md
      - Records: records.md
      - Commands: commands.md
      - Settings: settings.md
      - API:
          - api/*.md
  - Results:
      - Shipped weights: pretrained.md
      - Strength: strength.md
      - Speed: speed.md
  - Project:
      - Changelog: changelog.md
      - Contributing: development.md

theme:
  font: false # the reader's own, so that the site fetches nothing from elsewhere
  icon:
    logo: lucide/puzzle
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
  - search
  - literate-nav # for the wildcard in nav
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
