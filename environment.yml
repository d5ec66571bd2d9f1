# The environment of `make test-models`. Detectron2 has no wheels, so it and the torch that it was built for
# come from conda-forge; traplake and its extras are then installed with pip. It has no build for Python 3.14.
# For a GPU, ask for `detectron2=*=cuda*` and `pytorch-gpu` instead.
name: traplake-models
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - detectron2=*=cpu*
  - pytorch-cpu
  - torchvision
  - timm
  - pip
