# Everyday work with tools that are large or slow. The tests need root, and the tools take 3 GB.
.PHONY: test-everyday

# An ordinary user must be able to read it.
EVERYDAY_DIR ?= /opt/shimgate-everyday

test-everyday:
	@$(INSTALL_PACKAGES) build test everyday
	@$(MAKE) $(AGAIN) -s all
	tests/everyday/install $(EVERYDAY_DIR)
	EVERYDAY_DIR=$(abspath $(EVERYDAY_DIR)) SHIMGATE_BUILD=$(abspath $(BUILD)) $(PYTEST) -q -n auto tests/everyday
