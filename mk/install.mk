# Installing, and the two kinds of package. scripts/install-files lists what goes where.
.PHONY: man install uninstall deb dist

PREFIX ?= /usr/local
MANUAL := $(addprefix $(BUILD)/man/,shimgate.1 shimlog.1 shimgate-policy.5)
has_command = $(shell command -v $(1))

man: $(MANUAL)

# No page repeats anything by hand: options come from --help, and the language from its manual.
$(BUILD)/man/%.1: docs/man/%.1.scd $(BUILD)/% docs/man/common.awk docs/man/from-help.awk
	@mkdir -p $(@D)
	awk -v tool=$(BUILD)/$* -f docs/man/common.awk -f docs/man/from-help.awk $< >$@.scd
	scdoc <$@.scd >$@

$(BUILD)/man/shimgate-policy.5: docs/policy.md docs/preset-authors.md docs/man/common.awk \
		docs/man/from-markdown.awk
	@mkdir -p $(@D)
	awk -f docs/man/common.awk -f docs/man/from-markdown.awk $(filter %.md,$^) >$@.scd
	scdoc <$@.scd >$@

install: all $(if $(call has_command,scdoc),man) $(if $(call has_command,musl-gcc),musl)
	scripts/install-files add '$(DESTDIR)$(PREFIX)' $(BUILD) $(BUILD) $(BUILD)/man
	@test -e $(firstword $(MANUAL)) || echo "The man pages were left out: they need scdoc." >&2

uninstall:
	scripts/install-files remove '$(DESTDIR)$(PREFIX)'

deb:
	@$(INSTALL_PACKAGES) build manual musl deb
	@$(MAKE) $(AGAIN) -s all man musl
	@packaging/make-deb $(BUILD)/dist $(VERSION) $(BUILD)

# Only Debian serves the other architecture's packages from the same place as its own.
CAN_CROSS = $(and $(filter x86_64,$(MACHINE)),$(shell grep -sx ID=debian /etc/os-release))
DIST_MACHINES ?= $(MACHINE) $(if $(CAN_CROSS),aarch64)
CROSS_MACHINE = $(filter-out $(MACHINE),$(DIST_MACHINES))
# $(call make_tarball,MACHINE,BUILD_FOLDER)
make_tarball = packaging/make-tarball $(BUILD)/dist/shimgate-$(VERSION)-linux-$(1).tar.gz \
	$(2) $(2)/static $(BUILD)/man

dist:
	@$(INSTALL_PACKAGES) build manual musl $(if $(CROSS_MACHINE),cross)
	@$(MAKE) $(AGAIN) -s $(PORTABLE_FILES:%=$(BUILD)/%) man musl $(CROSS_MACHINE)
	@STRIP=strip $(call make_tarball,$(MACHINE),$(BUILD))
	@$(if $(CROSS_MACHINE),STRIP=aarch64-linux-gnu-strip CROSS=-arm64-cross \
		$(call make_tarball,aarch64,$(ARM_BUILD)))

test-integration: man
