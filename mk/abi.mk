# Builds for other ABIs, each in a folder named after it: $(BUILD)/ABI/libshimgate.so.
.PHONY: musl aarch64 FORCE

MACHINE := $(shell uname -m)
MUSL_LIBRARY := $(BUILD)/$(MACHINE)-linux-musl/libshimgate.so

musl: $(MUSL_LIBRARY)

# musl's compiler sees musl's headers alone. These are the others that the library needs.
# $(call musl_headers,FOLDER,ROOT_OF_KERNEL_HEADERS,ASM_FOLDER)
musl_headers = mkdir -p $(1) && ln -sf $(2)/linux $(2)/asm-generic $(3) /usr/include/uthash.h $(1)

$(MUSL_LIBRARY): FORCE
	@$(call musl_headers,$(@D)/include,/usr/include,/usr/include/$(MACHINE)-linux-gnu/asm)
	@$(MAKE) --no-print-directory BUILD=$(@D) CC='musl-gcc -isystem $(@D)/include' $@

$(BUILD)/static/shimgate: $(call objects,tool,$(SHIMGATE_SOURCES) packaging/static_resolver.c) \
	$(BUILD)/libcore.a
$(BUILD)/static/shimlog: $(call objects,tool,$(SHIMLOG_SOURCES) packaging/static_resolver.c) \
	$(BUILD)/libcore.a
# The linker warns of look-ups, which static_resolver.c deals with, so it is heard only on failure.
$(BUILD)/static/shimgate $(BUILD)/static/shimlog:
	@mkdir -p $(@D)
	$(CC) $(HARDEN_LINK) $(CFLAGS) $(LDFLAGS) -static-pie $^ $(TOOL_LIBS) -Wl,-Map=$@.map \
		-o $@ 2>$@.log || { cat $@.log >&2; false; }

# What a tarball holds, as it lies in a build folder.
PORTABLE_FILES := libshimgate.so static/shimgate static/shimlog

# The cross build, from x86-64. busybox is there for its tests.
ARM_BUILD := $(BUILD)/aarch64-linux-gnu
ARM_ROOT := $(BUILD)/aarch64-packages
ARM_INCLUDE := $(ARM_ROOT)/usr/include
ARM_MUSL := $(ARM_BUILD)/aarch64-linux-musl
ARM_HEADERS := /usr/aarch64-linux-gnu/include
ARM_MAKE = --no-print-directory AR=aarch64-linux-gnu-ar NM=aarch64-linux-gnu-nm
ARM_MUSL_CC = aarch64-linux-gnu-gcc -nostdinc -isystem $(ARM_ROOT)/usr/include/aarch64-linux-musl \
	-isystem $(shell aarch64-linux-gnu-gcc -print-file-name=include) -isystem $(ARM_MUSL)/include

$(ARM_ROOT)/unpacked:
	scripts/unpack-packages $(@D) arm64 libjansson-dev libsodium-dev libevent-dev libssl-dev \
		musl musl-dev libc6 libtinfo6 bash dash busybox
	cp /usr/include/uthash.h /usr/include/utlist.h $(@D)/usr/include/
	touch $@

aarch64: $(ARM_ROOT)/unpacked
	@$(MAKE) $(ARM_MAKE) BUILD=$(ARM_BUILD) CC=aarch64-linux-gnu-gcc \
		CPPFLAGS='-idirafter $(ARM_INCLUDE) -idirafter $(ARM_INCLUDE)/aarch64-linux-gnu' \
		TOOL_LIBS='$(TOOL_LIBS:-l%=$(ARM_ROOT)/usr/lib/aarch64-linux-gnu/lib%.a)' \
		$(PORTABLE_FILES:%=$(ARM_BUILD)/%)
	@$(call musl_headers,$(ARM_MUSL)/include,$(ARM_HEADERS),$(ARM_HEADERS)/asm)
	@$(MAKE) $(ARM_MAKE) BUILD=$(ARM_MUSL) CC='$(ARM_MUSL_CC)' $(ARM_MUSL)/libshimgate.so

test-integration: $(MUSL_LIBRARY) $(BUILD)/static/shimgate $(BUILD)/static/shimlog
