# From the checkout: conda env create -f environment.yml
# For CUDA 12 or no GPU, name requirements/cu12.txt or requirements/cpu.txt instead.
name: gpuscale
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - -r requirements/cu13.txt
      - .
