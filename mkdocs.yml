site_name: fastmetrics
exclude_docs: make_picture.py
theme: {name: mkdocs, highlightjs: false}
validation: {anchors: warn, omitted_files: warn}
nav:
  - index.md
  - tutorial.md
  - migrating.md
  - Guides: [sweep.md, training.md, diagnosis.md, grades.md, tags.md, raters.md, distributed.md]
  - Look-up: [metrics.md, inputs.md, tables.md, intervals.md, comparing.md, thresholds.md, results.md, ecosystem.md, gpu.md, limits.md]
  - Evidence: [methods.md, speed.md]
  - reference.md
  - architecture.md
  - changelog.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            force_inspection: true # shared parameter text is filled in on import
            show_root_heading: true
            show_source: false
            show_bases: false
            inherited_members: true
            filters: ["!^_"]
