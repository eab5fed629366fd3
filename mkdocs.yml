site_name: haogua
site_description: Classical machine learning for real tables, with the working shown in English or Chinese.
strict: true
use_directory_urls: false # so that the pages open straight from the disk
site_dir: build/site
exclude_docs: tools/
hooks: [docs/tools/gather.py, docs/tools/reference.py]
not_in_nav: reference/*

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # the default fonts come from another site
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: teal }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal }
extra_css: [site.css]

markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 1
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false

nav:
  - Start:
      - haogua: index.md
      - Installing: install.md
      - Quick start: quick-start.md
      - The commands: commands.md
      - Limits: limits.md
  - 中文:
      - 快速入门: quick-start.zh.md
      - 从工作簿到结果: workbook.zh.md
  - Get a table ready:
      - Read and write: reading.md
      - Describe: describe.md
      - Filter, add and join: shaping.md
      - Clean, fill and bin: preparing.md
      - Use free text: text.md
      - Select columns: selection.md
  - Predict:
      - From a workbook to a result: workbook.md
      - Compare models: auto.md
      - Read the report: report.md
      - Decide with a model: deciding.md
      - Score a model: evaluation.md
      - Validate by group and time: validation.md
      - Check the next file: next-file.md
  - Score credit:
      - Credit scorecards: scorecard.md
  - Write a paper:
      - The regression table: regression-table.md
      - Workings, Word and Excel: working.md
  - Deploy:
      - Export to SQL, ONNX or Python: exporting.md
      - Model files: model-files.md
      - Tune, track and serve: deploying.md
      - Use several machines: dask.md
  - Teach:
      - The course: course.md
      - Entropy and gain: information.md
  - Models:
      - Choosing a model: models.md
      - Coming from scikit-learn: scikit-learn.md
      - What every model does: estimators.md
      - Linear and logistic: linear.md
      - Poisson, gamma and Tweedie: glm.md
      - Bayesian regression: bayesian.md
      - Naive Bayes: naive-bayes.md
      - Neighbours: neighbors.md
      - Decision trees: trees.md
      - Random forests: forests.md
      - Gradient boosting: boosting.md
      - Constraints: constraints.md
      - Other ensembles: ensembles.md
      - Support vector machines: svm.md
      - Neural networks: networks.md
      - Projections: projections.md
      - Maps: maps.md
      - Clusters: clusters.md
  - Reference:
      - Python names: reference/index.md
      - Performance: performance.md
      - Architecture: architecture.md
