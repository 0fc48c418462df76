site_name: adequacy
strict: true
theme: {name: readthedocs, highlightjs: false}
extra_css: [tables.css]
use_directory_urls: false
site_dir: build/site
exclude_docs: |
  hooks.py
  __pycache__
hooks: [docs/hooks.py]
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [build/source]
          options:
            docstring_style: numpy
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            show_root_heading: true
            show_source: false
            separate_signature: true
nav:
  - index.md
  - tutorial.md
  - How to: [assess.md, compare.md, ci.md, cleaning.md, gate.md, studies.md, paper.md, extending.md, corner-cases.md]
  - Inputs: [data.md, models.md]
  - Methods: [findings.md, proxies.md, forecast.md, mutation.md, validity.md, certificates.md, execution.md, speed.md]
  - Reference: [reference/commands.md, reference/python.md, reference/operators.md, glossary.md]
