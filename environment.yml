# conda env create -f environment.yml, from the checkout. Includes what the timm/… encoders need.
name: exemplars
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch-cpu
  - torchvision=*=cpu*
  - timm
  - numpy
  - scipy
  - pandas
  - scikit-learn
  - matplotlib-base
  - seaborn-base
  - jupyterlab
  - pip
  # conda-forge's Captum is too old, so it comes from pip with the rest of the project's dependencies.
  - pip:
      - --editable .
