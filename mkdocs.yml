site_name: pypool
site_description: Pooling layers and window statistics for NumPy arrays, in Cython and CUDA
site_dir: build/site
strict: true
# Links name files, so the site can be read from a folder too.
use_directory_urls: false

nav:
  - Home: index.md
  - For everyone:
      - Tutorial: tutorial.md
      - Functions: functions.md
      - Windows and padding: windows.md
      - Footprints and weights: footprints.md
      - Ranges and boxes: ranges.md
      - Glossary: glossary.md
      - Performance: performance.md
      - Platforms: platforms.md
      - Changelog: CHANGELOG.md
  - Arrays:
      - Cookbook: cookbook.md
      - From other libraries: equivalents.md
      - Statistics: statistics.md
      - Missing data: missing.md
      - Resizing and pyramids: resampling.md
      - Inputs and results: inputs.md
      - Threads and memory: runtime.md
      - xarray: xarray.md
      - pandas, Polars and Arrow: tables.md
      - Dask, Zarr and HDF5: dask.md
      - GeoTIFF, OME-Zarr and NetCDF: examples.md
      - Statistics on CUDA: cuda-statistics.md
  - Networks:
      - Layers and gradients: layers.md
      - PyTorch: pytorch.md
      - ONNX: onnx.md
      - CUDA: cuda.md
      - Performance on CUDA: cuda-performance.md
  - Legacy code:
      - Caffe and Paddle: porting.md
      - C, C++ and Fortran: embedding.md
  - Reference: []  # hooks/reference.py fills it
  - Contributors:
      - Contributing: CONTRIBUTING.md
      - Development: development.md
      - Testing CUDA: cuda-testing.md
      - Architecture: architecture.md
      - CPU kernels: pyx.md
      - Loops: loops.md
      - CUDA kernels: cuda-kernels.md
      - Benchmarks: benchmarks/RESULTS.md

exclude_docs: |
  /hooks/
  /figures/*.py

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks:
  - docs/hooks/repository.py
  - docs/hooks/reference.py

theme:
  name: material
  font: false
  icon:
    logo: material/grid
  features:
    - navigation.indexes
    - navigation.prune
    - navigation.sections
    - search.highlight
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
extra_css: [site.css]
extra:
  generator: false

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search:
      # Split code into names too, so that ceil_mode finds ceil_mode=True.
      separator: '[\s\-,.:;=()\[\]"]+'
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            allow_inspection: false
            docstring_style: numpy
            docstring_section_style: list
            extensions: [docs/hooks/docstrings.py]
            filters: ["!^_"]
            heading_level: 1
            inherited_members: true
            line_length: 80
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_overloads: false
            show_root_heading: true
            show_source: false
