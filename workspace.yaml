# TRAPLAKE_STUDY=path/to/study dagster dev
load_from:
  - python_module:
      module_name: traplake.dagster_project.definitions
      location_name: traplake
