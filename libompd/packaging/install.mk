# Installation and packages.

# The libraries have a folder of their own, since LLVM's libompd.so may be in the same prefix.
PRIVATE = $(PREFIX)/lib/ompd
GDBINIT_DIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),,$(PREFIX))/etc/gdb/gdbinit.d
PACKAGING := libompd/packaging
SHARED_NAMES := $(notdir $(LIBRARY) $(REPORT) $(AGENT))
MAN_PAGE = $(PREFIX)/share/man/man1/ompd-inspect.1
COMPLETION = $(PREFIX)/share/bash-completion/completions/ompd-inspect
FILL = sed -e 's|@PREFIX@|$(PREFIX)|g' -e 's|@VERSION@|$(VERSION)|g'

.PHONY: install uninstall dist deb portable conda
install: all
	install -D -m755 -t "$(DESTDIR)$(PREFIX)/bin" $(INSPECT)
	install -D -m644 -t "$(DESTDIR)$(PRIVATE)" $(LIBRARY) $(REPORT) $(AGENT) $(UNPACK)
	install -D -m644 -t "$(DESTDIR)$(PRIVATE)/ompd" gdb-plugin/ompd/*.py
	install -D -m644 -t "$(DESTDIR)$(PREFIX)/include/ompd" include/*.h
	install -D -m644 -t "$(DESTDIR)$(PREFIX)/share/doc/libompd" README.md
	install -D -m644 -t "$(DESTDIR)$(PREFIX)/share/doc/libompd/docs" docs/*
	install -D -m644 $(PACKAGING)/ompd-inspect.1 "$(DESTDIR)$(MAN_PAGE)"
	install -D -m644 $(PACKAGING)/completion.bash "$(DESTDIR)$(COMPLETION)"
	install -d "$(DESTDIR)$(PREFIX)/lib/pkgconfig" "$(DESTDIR)$(GDBINIT_DIR)"
	for name in $(SHARED_NAMES:lib%.so=%); do \
		$(FILL) -e "s|@NAME@|$$name|g" $(PACKAGING)/library.pc.in >"$(DESTDIR)$(PREFIX)/lib/pkgconfig/lib$$name.pc"; \
		link="$(DESTDIR)$(PREFIX)/lib/lib$$name.so"; [ -e "$$link" ] || ln -sf ompd/lib$$name.so "$$link"; \
	done
	ln -sfr "$(DESTDIR)$(PRIVATE)/ompd/__init__.py" "$(DESTDIR)$(GDBINIT_DIR)/ompd.py"
ifeq ($(DESTDIR),)
	-$(FILL) $(PACKAGING)/compile-plugin.in | sh
	@echo "If plain gdb has no ompd command, add to ~/.gdbinit: source $(PRIVATE)/ompd/__init__.py"
endif

uninstall:
	for name in $(SHARED_NAMES); do \
		link="$(DESTDIR)$(PREFIX)/lib/$$name"; [ "$$(readlink "$$link")" != ompd/$$name ] || rm "$$link"; \
		rm -f "$(DESTDIR)$(PREFIX)/lib/pkgconfig/$${name%.so}.pc"; \
	done
	rm -f "$(DESTDIR)$(PREFIX)/bin/ompd-inspect" "$(DESTDIR)$(GDBINIT_DIR)/ompd.py" \
		"$(DESTDIR)$(MAN_PAGE)" "$(DESTDIR)$(COMPLETION)"
	rm -rf "$(DESTDIR)$(PRIVATE)" "$(DESTDIR)$(PREFIX)/include/ompd" "$(DESTDIR)$(PREFIX)/share/doc/libompd"

dist:
	@mkdir -p $(BUILD)
	git archive --prefix=libompd-$(VERSION)/ -o $(BUILD)/libompd-$(VERSION).tar.gz HEAD

portable:
	+$(PACKAGING)/portable $(VERSION) $(BUILD)

RATTLER := $(BUILD)/rattler-build
$(RATTLER)/bin/rattler-build:
	micromamba create -q -y -p $(abspath $(RATTLER)) --override-channels -c conda-forge rattler-build >/dev/null

conda: $(RATTLER)/bin/rattler-build
	PATH="$(abspath $(RATTLER))/bin:$$PATH" LIBOMPD_VERSION=$(VERSION) MAKEFLAGS= \
		rattler-build build -c conda-forge --recipe $(PACKAGING)/conda --output-dir $(BUILD)/conda

# dpkg-shlibdeps insists on a source package's folder.
DEB := $(BUILD)/deb/debian/libompd
deb: all
	rm -rf $(BUILD)/deb
	umask 022 && $(MAKE) install PREFIX=/usr DESTDIR=$(abspath $(DEB))
	strip --strip-unneeded $(DEB)/usr/bin/* $(DEB)/usr/lib/ompd/*.so
	gzip -9n $(DEB)/usr/share/man/man1/*
	install -m644 docs/LICENSE $(DEB)/usr/share/doc/libompd/copyright
	install -d -m755 $(DEB)/DEBIAN
	$(FILL) $(PACKAGING)/control.in >$(BUILD)/deb/debian/control
	printf 'libompd (%s) unstable; urgency=medium\n\n  * See docs/changelog.md.\n\n -- %s  %s\n' $(VERSION) \
		"$$(sed -n 's/^Maintainer: //p' $(PACKAGING)/control.in)" "$$(date -R)" >$(BUILD)/deb/debian/changelog
	sed 's|@PREFIX@|/usr|' $(PACKAGING)/compile-plugin.in >$(DEB)/DEBIAN/postinst
	printf '#!/bin/sh\nrm -rf /usr/lib/ompd/ompd/__pycache__\n' >$(DEB)/DEBIAN/prerm
	chmod 755 $(DEB)/DEBIAN/postinst $(DEB)/DEBIAN/prerm
	cd $(BUILD)/deb && dpkg-shlibdeps --warnings=0 debian/libompd/usr/bin/* debian/libompd/usr/lib/ompd/*.so && \
		dpkg-gencontrol -Pdebian/libompd
	dpkg-deb --root-owner-group --build $(DEB) $(BUILD)
