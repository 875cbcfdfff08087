# For rattler-build. `make conda` runs it, and gives it the version.
package:
  name: libompd
  version: ${{ env.get("LIBOMPD_VERSION") }}

source:
  path: ../../..

build:
  number: 0
  skip: not linux
  script:
    - make -j"$CPU_COUNT" install PREFIX="$PREFIX" DESTDIR=/ BUILD=conda-build
    # llvm-openmp owns that name. Ours stays in lib/ompd, where pkg-config points.
    - rm -f "$PREFIX/lib/libompd.so"

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ stdlib("c") }}
    - make
  host:
    - elfutils >=0.188
    - json-c
    - libarchive
    - libcapstone 5.*

tests:
  - script:
      - ompd-inspect --version
  - package_contents:
      files:
        - lib/ompd/libompd.so
        - lib/ompd/libompd-agent.so
        - lib/ompd/libompd-report.so
        - lib/ompd/ompd/__init__.py

about:
  summary: Explains hung and crashed OpenMP programs
  license: Apache-2.0
  license_file: docs/LICENSE
