site_name: jaxconv
site_description: Fast convolutions, unfold/fold and pooling for JAX

nav:
  - Home: README.md
  - Manual:
      - Existing models: accelerate.md
      - API: api.md
      - Boundaries: boundaries.md
      - Porting: porting.md
      - Training: training.md
      - GPUs and TPUs: accelerators.md
      - Transforms: transforms.md
      - Streaming: streaming.md
      - Performance: performance.md
  - Reference:
      - jaxconv: reference/functions.md
      - jaxconv.nn: reference/layers.md
      - jaxconv.streaming: reference/streaming.md
      - jaxconv.compat.nn.functional: reference/compat_functions.md
      - jaxconv.compat.nn: reference/compat_layers.md
  - Development:
      - Architecture: architecture.md
      - Contributing: CONTRIBUTING.md
      - Changelog: CHANGELOG.md

theme:
  name: material
  font: false
  features: [navigation.sections, toc.follow]

hooks: [tools/root_pages.py]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.betterem: { smart_enable: all } # So that C*kH*kW is no emphasis.
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 2 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            force_inspection: true # Docstrings are completed at import.
            extensions: [tools/runtime_help.py]
            docstring_options:
              warn_missing_types: false
              warn_unknown_params: false # An entry may describe several.
            docstring_section_style: list
            filters: ["!^_", "^__call__$"]
            merge_init_into_class: true
            separate_signature: true
            line_length: 88
            show_bases: false
            show_root_toc_entry: false
            show_source: false
