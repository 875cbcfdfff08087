# The demo, tests, linters, fuzzers and benchmarks. Each installs the system packages that it lacks.

PYTHON ?= /usr/bin/python3
FUZZ_SECONDS ?= 1200
# Test programs mostly sleep.
WORKERS ?= $(shell echo $$(($$(nproc) + 1)))
PYTEST = BUILD=$(BUILD) $(PYTHON) -m pytest -q -c tests/pytest.ini -n $(WORKERS) $(PYTEST_FLAGS) tests/system
NEED := tests/setup/packages build
FETCH := tests/setup/runtimes build/runtimes

TEST_FLAGS = $(COMMON_FLAGS) -Itests -g
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
HEADERS := $(wildcard include/*.h tests/*/*.h) $(shell find libompd -name '*.h' -o -name '*.def')
support = $(1:%=tests/support/%.c)
sanitized = $(patsubst %.c,$(BUILD)/sanitized/%.o,$(1))
EVERY_CALL := $(call support,tool image walk every_call)
HELPERS := $(addprefix $(BUILD)/tests/,unit inspect record faults fuzz-library fuzz-reports walk)

$(BUILD)/sanitized/%.o: %.c
	@mkdir -p $(@D) $(BUILD)/tests
	clang $(TEST_FLAGS) $(SANITIZE) -fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<
-include $(shell find $(BUILD)/sanitized -name '*.d' 2>/dev/null)

$(BUILD)/tests/unit: $(call sanitized,$(wildcard tests/unit/*.c) $(EVERY_CALL) $(LIBRARY_SOURCES) $(REPORT_SOURCES))
	clang $(SANITIZE) -o $@ $^ -lcunit $(REPORT_LIBS)

# The inspector's own names are hidden, since the report library may have the same.
$(BUILD)/sanitized/inspect.o: $(call sanitized,$(INSPECT_SOURCES))
	ld -r -o $@ $^ && objcopy --keep-global-symbol=main $@

# It looks for the libraries that it loads beside itself.
$(BUILD)/tests/inspect: $(BUILD)/sanitized/inspect.o $(call sanitized,$(REPORT_SOURCES)) | $(LIBRARY) $(UNPACK)
	clang $(SANITIZE) -o $@ $^ $(REPORT_LIBS) $(INSPECT_LIBS) -Wl,-rpath,'$$ORIGIN'
	ln -sfr $(LIBRARY) $(UNPACK) $(@D)

$(BUILD)/tests/faults: $(call sanitized,tests/fuzz/faults.c $(EVERY_CALL) $(LIBRARY_SOURCES))
	clang $(SANITIZE) -o $@ $^

$(BUILD)/tests/fuzz-library: $(call sanitized,tests/fuzz/library.c $(EVERY_CALL) $(LIBRARY_SOURCES))
	clang $(SANITIZE) -fsanitize=fuzzer -o $@ $^

$(BUILD)/tests/fuzz-reports: $(call sanitized,tests/fuzz/reports.c $(REPORT_SOURCES))
	clang $(SANITIZE) -fsanitize=fuzzer -o $@ $^ $(REPORT_LIBS)

# LD_LIBRARY_PATH can give these another OMPD library.
$(BUILD)/tests/record: tests/fuzz/record.c $(EVERY_CALL)
$(BUILD)/tests/walk: tests/bench/walk.c $(call support,tool walk)
$(BUILD)/tests/record $(BUILD)/tests/walk: $(call support,process) $(HEADERS) | $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(TEST_FLAGS) -O2 -o $@ $(filter %.c,$^) $(LIBRARY) -Wl,--enable-new-dtags,-rpath,'$$ORIGIN/../lib'

.PHONY: helpers demo test test-matrix test-portable test-aarch64 lint fuzz bench
helpers: all $(HELPERS)
BUILD_QUIETLY = $(MAKE) -s $(if $(filter -j%,$(MAKEFLAGS)),,-j$(WORKERS))

demo:
	@$(NEED) demo
	@+$(BUILD_QUIETLY) all
	@tests/demo/run $(BUILD)

test:
	@$(NEED) test
	@+$(BUILD_QUIETLY) helpers
	$(PYTEST)

test-matrix:
	@$(NEED) test matrix
	@$(FETCH) matrix llvm aarch64 newest_gdb old_gdbs pythons oldest_toolchain
	@+$(BUILD_QUIETLY) helpers
	LIBOMPD_MATRIX=1 $(PYTEST) --support-table=$(BUILD)/support.md

# Too slow for CI. It needs root, to make and enter the roots of other systems.
test-portable: portable conda
	@$(NEED) test portable
	@$(FETCH) newest_gdb old_gdbs
	@tests/setup/roots $(BUILD)/portable
	unshare --mount env PYTHONPATH=tests/system $(PYTEST:tests/system=tests/portable) -n 0

# Too slow for CI. It runs the system tests on an emulated AArch64 machine.
ARM_ROOT := $(abspath $(BUILD))/aarch64/root
ARM_LIBRARIES := $(ARM_ROOT)/usr/lib/aarch64-linux-gnu:$(ARM_ROOT)/lib/aarch64-linux-gnu
.PHONY: cross-aarch64
cross-aarch64:
	@$(NEED) aarch64
	@tests/setup/aarch64-root $(ARM_ROOT)
	@+$(BUILD_QUIETLY) all BUILD=$(BUILD)/aarch64 CC=aarch64-linux-gnu-gcc CPPFLAGS="-idirafter $(ARM_ROOT)/usr/include" \
		LDFLAGS="-L$(ARM_ROOT)/usr/lib/aarch64-linux-gnu -Wl,-rpath-link,$(ARM_LIBRARIES) --sysroot=$(ARM_ROOT)"

# Signed return addresses halve the emulator's speed, so only the first machine has them.
EMULATE = BUILD=$(BUILD) PYTHONPATH=tests/system $(PYTHON) tests/aarch64/machine.py
EMULATED_PYTEST = env PYTHONPATH=tests/aarch64:tests/system python3 -m pytest -q -c tests/pytest.ini
test-aarch64: all cross-aarch64
	@$(NEED) test
	$(EMULATE) max,pauth-impdef=on,sve-max-vq=2 $(EMULATED_PYTEST) tests/aarch64
	$(EMULATE) neoverse-n1 $(EMULATED_PYTEST) -p emulated $(PYTEST_FLAGS) tests/system \
		--support-table=$(BUILD)/aarch64/support.md
	@grep '^|' $(BUILD)/aarch64/support.md

fuzz:
	@$(NEED) test
	@+$(BUILD_QUIETLY) helpers
	LIBOMPD_FUZZ_SECONDS=$(FUZZ_SECONDS) $(PYTEST) -k test_fuzz

bench:
	@$(NEED) test bench
	@$(FETCH) llvm pytorch
	@+$(BUILD_QUIETLY) all $(BUILD)/tests/walk
	@BUILD=$(BUILD) PYTHONPATH=tests/system $(PYTHON) tests/bench/run.py $(BENCH)

C_FILES = $(shell find include libompd tests -name '*.[ch]' -o -name '*.cpp')
lint:
	@$(NEED) test lint
	clang-format --dry-run --Werror $(C_FILES)
	$(PYTHON) -m flake8 gdb-plugin tests
	$(PYTHON) -m mypy --config-file .mypy.ini
	@echo clang-tidy
	@printf '%s\n' $(filter %.c %.cpp,$(C_FILES)) | xargs -P $$(nproc) -I FILE clang-tidy --quiet FILE -- \
		$(filter-out -std=%,$(TEST_FLAGS:-Iinclude=-iquoteinclude)) -fopenmp -fno-caret-diagnostics \
		$$(pkg-config --cflags ompi-c python3 | sed 's/-I/-isystem /g')
