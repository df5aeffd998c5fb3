# Speed and memory, as ratios from one run. BENCH_PARTS picks some; see tests/bench/bench.py.
.PHONY: bench

$(BUILD)/bench-starts $(BUILD)/bench-opens: $(BUILD)/bench-%: $(BUILD)/tool/tests/bench/%.o
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@

bench: all $(BUILD)/bench-starts $(BUILD)/bench-opens $(BUILD)/ringfill
	SHIMGATE_BUILD=$(abspath $(BUILD)) python3 tests/bench/bench.py $(BENCH_PARTS)
