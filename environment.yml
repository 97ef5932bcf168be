# All that a build needs.
channels:
  - conda-forge
dependencies:
  - libabseil=20260107  # The newest for which Google's SDK has headers.
  - simdjson=4.6
  - croaring=4.7
  - libhwy=1.4
  - zstd=1.5
  - libdeflate=1.26
  - libiconv=1.18
  - libutf8proc=2.11
  - fmt=12.2
  - aws-sdk-cpp=1.11
  - azure-storage-blobs-cpp=12.18
  - azure-identity-cpp=1.13
  - libgoogle-cloud-storage-devel=3.3
  - cli11=2.7
  - gtest=1.18
  - gxx=16.2
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - patchelf=0.19
  - python=3.14  # As in .python-version: Ray, and the DuckDB that reads Delta, have no build for 3.15.
  - pip
  - pip:
      - nanobind==3.1.0
      - pyarrow==27.0.0  # For its C++ libraries and headers.
      - pyelftools==0.33
