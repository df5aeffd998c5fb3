# What shimlog's tests and benchmarks need, and the page that `shimlog report` embeds.

RING_PROGRAMS := $(BUILD)/ringfill $(BUILD)/ringstorm

$(RING_PROGRAMS): $(BUILD)/%: $(BUILD)/tool/tests/support/%.o $(BUILD)/libcore.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@

test-integration test-threads stress: $(RING_PROGRAMS)

$(foreach kind,tool checked fuzzed,$(BUILD)/$(kind)/tools/shimlog/report.o): \
	$(wildcard tools/shimlog/page/*)
