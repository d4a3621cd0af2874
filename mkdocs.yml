site_name: jagsflow
theme:
  name: readthedocs
  highlightjs: false # it would be fetched from another site
use_directory_urls: false
nav:
  - index.md
  - install.md
  - Guides:
      - walkthrough.md
      - guides/groundwater.md
      - guides/exposure.md
      - guides/survival.md
      - guides/mics.md
      - guides/porting.md
  - Manual:
      - input.md
      - models.md
      - sampling.md
      - results.md
      - batch.md
      - own-models.md
      - rjags.md
  - Reference:
      - reference/python.md
      - reference/commands.md
  - Background:
      - method.md
      - speed.md
      - accuracy.md
      - development.md
validation:
  anchors: warn
markdown_extensions:
  - attr_list
  - mkdocs-click
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options:
              warn_missing_types: false  # keyword options have theirs in a TypedDict
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
