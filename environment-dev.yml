# What the tests and the lint need too. Python packages are in requirements-dev.txt.
channels:
  - conda-forge
dependencies:
  - clang-tools=22.1
  - clang-22=22.1  # For the sanitizers and libFuzzer.
  - uv=0.12
  - minio-server=2025.01
  - nodejs=26
