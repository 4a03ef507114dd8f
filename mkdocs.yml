site_name: ddlearn
site_dir: build/docs
use_directory_urls: false  # so that the pages open from disk
strict: true

theme:
  name: readthedocs
  highlightjs: false

nav:
  - Tutorials:
      [tutorials/events.md, tutorials/unusual.md, tutorials/clips.md, tutorials/papers.md, how-much.md]
  - Recordings: [recordings.md, review.md, watching.md]
  - Clips: [data.md, stores.md, exploring.md, evaluation.md, models.md]
  - Input: [labels.md, footage.md, datasets.md]
  - Methods:
      [descriptors.md, pretrained.md, extending.md, pegasos.md, distances.md, joint.md, departures.md]
  - Scale: [cluster.md, deploy.md, performance.md]
  - Reference: [index.md, glossary.md, changelog.md, formats.md, development.md]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            # Types stand in the docstrings, in words.
            docstring_options: {warn_missing_types: false}
            # These methods serve the command line, and are internal.
            filters: ["!^_", "!^(find|predict_records|scan_records)$"]
            inherited_members: true
            members_order: alphabetical
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
