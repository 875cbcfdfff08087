# `make` builds and installs nothing else. README.md lists the targets.

VERSION := 0.2.0
BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g

COMMON_FLAGS = -std=c11 -Wall -Wextra $(if $(WERROR),-Werror) -D_GNU_SOURCE \
	-DLIBOMPD_VERSION='"$(VERSION)"' -Iinclude -Ilibompd
SHARED = $(CC) $(CFLAGS) -shared -Wl,-z,defs,-Bsymbolic-functions,-soname,$(@F) $(LDFLAGS) -o $@

sources = $(wildcard $(1:%=libompd/%/*.c))
objects = $(patsubst libompd/%.c,$(BUILD)/obj/%.o,$(1))

CPU_SOURCES := $(wildcard libompd/arch/*/cpu.c libompd/arch/*/decode.c)
LIBRARY_SOURCES := $(call sources,ompd/*) $(CPU_SOURCES)
REPORT_SOURCES := $(call sources,base abi arch arch/* report/*)
INSPECT_SOURCES := $(call sources,base inspect inspect/*) $(CPU_SOURCES) $(wildcard libompd/arch/*/faults.c)
AGENT_SOURCES := $(call sources,agent)
AGENT_DECODER_SOURCES := $(addprefix libompd/ompd/target/,code.c target.c) $(CPU_SOURCES)
REPORT_LIBS := -ljson-c -lcapstone -liberty -ldl
INSPECT_LIBS := -ldw -lelf -ldl -pthread
UNPACK_LIBS := -larchive

LIBRARY := $(BUILD)/lib/libompd.so
REPORT := $(BUILD)/lib/libompd-report.so
AGENT := $(BUILD)/lib/libompd-agent.so
UNPACK := $(BUILD)/lib/libompd-unpack.so
INSPECT := $(BUILD)/bin/ompd-inspect
CHECKED := $(BUILD)/obj/requirements-met

.PHONY: all clean
all: $(CHECKED) $(LIBRARY) $(AGENT) $(REPORT) $(INSPECT)

$(BUILD)/obj/%.o: libompd/%.c Makefile
	@mkdir -p $(@D)
	$(CC) $(COMMON_FLAGS) -include base/old_systems.h $(CPPFLAGS) $(CFLAGS) $(PART_FLAGS) \
		-fPIC -fno-semantic-interposition -MMD -MP -c -o $@ $<

# libompd.so and the agent need only the C library, so they build where this check fails.
$(call objects,$(filter-out $(CPU_SOURCES),$(REPORT_SOURCES) $(INSPECT_SOURCES) $(call sources,unpack))): | $(CHECKED)
$(CHECKED): libompd/packaging/requirements.h
	@mkdir -p $(@D)
	@$(CC) $(CPPFLAGS) $(CFLAGS) -E -o /dev/null $< && \
		echo 'int main(void) { return 0; }' | $(CC) -xc - -xnone $(LDFLAGS) -o $@ $(REPORT_LIBS) $(INSPECT_LIBS) $(UNPACK_LIBS) || \
		{ echo "docs/install.md lists the libraries, and tells how to get them without root." >&2; exit 1; }

# Debuggers are given the agent's frame pointers.
$(BUILD)/obj/agent/%.o: PART_FLAGS = -fvisibility=hidden -fno-omit-frame-pointer

$(LIBRARY): $(call objects,$(LIBRARY_SOURCES)) libompd/ompd/api/exports.map
	@mkdir -p $(@D)
	$(SHARED) -Wl,--version-script=$(filter %.map,$^) $(filter %.o,$^)

# As an archive, the linker can keep all its names out of the agent's exports.
$(BUILD)/obj/decoder.a: $(call objects,$(AGENT_DECODER_SOURCES))
	rm -f $@
	$(AR) rcs $@ $^

$(AGENT): $(call objects,$(AGENT_SOURCES)) $(BUILD)/obj/decoder.a libompd/agent/exports.map
	@mkdir -p $(@D)
	$(SHARED) -Wl,--version-script=$(filter %.map,$^),-z,nodelete,-z,now,--exclude-libs,ALL \
		$(filter %.o %.a,$^) -Wl,--as-needed -ldl -pthread

$(REPORT): $(call objects,$(REPORT_SOURCES)) libompd/report/api/exports.map
	@mkdir -p $(@D)
	$(SHARED) -Wl,--version-script=$(filter %.map,$^) $(filter %.o,$^) $(REPORT_LIBS)

$(UNPACK): $(call objects,$(call sources,unpack))
	@mkdir -p $(@D)
	$(SHARED) $^ $(UNPACK_LIBS)

$(INSPECT): $(call objects,$(INSPECT_SOURCES)) $(REPORT) | $(LIBRARY) $(UNPACK)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -Wl,-rpath,'$$ORIGIN/../lib/ompd:$$ORIGIN/../lib' $(INSPECT_LIBS)

clean:
	rm -rf $(BUILD)

-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d)
include libompd/packaging/install.mk
include tests/tests.mk
