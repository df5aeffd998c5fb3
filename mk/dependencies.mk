# Only goals that call INSTALL_PACKAGES install anything. They go on in a new make, since this one
# may have been read while there was no compiler to ask.
.PHONY: dependencies demo

INSTALL_PACKAGES := scripts/install-packages
AGAIN = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

dependencies:
	@$(INSTALL_PACKAGES) build manual

demo:
	@$(INSTALL_PACKAGES) build demo
	@echo "Building..."
	@$(MAKE) $(AGAIN) -s all
	@/usr/bin/python3 -B examples/harness/demo.py $(BUILD)

$(BUILD)/host/ready: COMPILER = "stdio.h uthash.h" $(HOST_CC)
$(BUILD)/library/ready: COMPILER = "stdio.h uthash.h" $(CC) $(CPPFLAGS)
$(BUILD)/tool/ready: COMPILER = "stdio.h uthash.h jansson.h sodium.h event2/event.h \
	openssl/ssl.h" $(CC) $(CPPFLAGS)
$(BUILD)/%/ready:
	@scripts/check-compiler $(COMPILER)
	@mkdir -p $(@D) && touch $@

$(call objects,host,$(EMBED_SOURCES)): | $(BUILD)/host/ready
$(call objects,library,$(PRELOAD_SOURCES) $(CORE_SOURCES)): | $(BUILD)/library/ready
$(call objects,tool,$(CORE_SOURCES) $(call sources,tools)): | $(BUILD)/tool/ready
