# Real agents, driven by a scripted model. The tests need root, and the agents take 2 GB.
.PHONY: test-agents

# An ordinary user must be able to read it, and it must lie outside /tmp and /usr/local.
AGENTS_DIR ?= /opt/shimgate-agents

test-agents:
	@$(INSTALL_PACKAGES) build test agents
	@$(MAKE) $(AGAIN) -s all
	tests/agents/install $(AGENTS_DIR) $(AGENTS_TAG)
	AGENTS_DIR=$(abspath $(AGENTS_DIR)) SHIMGATE_BUILD=$(abspath $(BUILD)) $(PYTEST) -q -n auto tests/agents
