# make playground writes one page, $(BUILD)/playground.html. Nothing else needs these tools.

WASM_CC ?= clang
WASM_FLAGS = --target=wasm32-wasi -std=c99 -O2 -msimd128 -fvisibility=hidden \
	-DNORMTX_SIMD -DWITH_EXTRA -I. $(WARNINGS)
# The stack comes first in memory, so that to overflow it is an error and corrupts nothing.
WASM_LINKING = -mexec-model=reactor -Wl,--strip-all,--stack-first,-z,stack-size=1048576 \
	-Wl,--export-dynamic,--export=malloc,--export=free,--export=fflush

PLAYGROUND = examples/playground
WASM = $(BUILD)/wasm

# The bridge compiles the library, and browser.c stands in for the files that need a system.
NEED_A_SYSTEM = $(patsubst %,$(SOURCE)/support/%.c,files interrupts machine outputs)
WASM_SOURCES = $(wildcard $(PLAYGROUND)/bridge/*.c) $(filter-out $(NEED_A_SYSTEM),$(SUPPORT_SOURCES))
WASM_OBJECTS = $(WASM_SOURCES:examples/%.c=$(WASM)/%.o) $(EXTRA_NAMES:%=$(WASM)/extra/%.o)
WASM_HEADERS = normtx.h $(wildcard $(SOURCE)/support/*.h examples/zoo/*.h $(PLAYGROUND)/bridge/*.h)

playground: $(BUILD)/playground.html
	@echo "Wrote $<. Open it in a browser."

$(BUILD)/playground.html: $(WASM)/bridge.wasm data/tales.txt $(PLAYGROUND)/assemble.sh \
		$(wildcard $(PLAYGROUND)/page/*)
	sh $(PLAYGROUND)/assemble.sh $(WASM)/bridge.wasm data/tales.txt >$@.part && mv $@.part $@

$(WASM)/bridge.wasm: $(WASM_OBJECTS)
	$(WASM_CC) $(WASM_FLAGS) $(WASM_LINKING) $^ -lm -o $@
$(WASM)/%.o: examples/%.c $(WASM_HEADERS) | wasm-tools
	@mkdir -p $(@D)
	$(WASM_CC) $(WASM_FLAGS) -c $< -o $@
$(WASM)/extra/%.o: $(BUILD)/extra/list.c normtx.h | wasm-tools
	@mkdir -p $(@D)
	$(WASM_CC) $(WASM_FLAGS) -c $(BUILD)/extra/$*.c -o $@

wasm-tools:
	@mkdir -p $(WASM)
	@printf '#include <stdio.h>\nint main(void) { return puts(""); }\n' | \
		$(WASM_CC) $(WASM_FLAGS) -x c - -o $(WASM)/probe.wasm 2>$(WASM)/probe.log || { \
		cat $(WASM)/probe.log; \
		echo "The playground needs a clang that can build WebAssembly. On Debian or Ubuntu:"; \
		echo "    sudo apt-get install clang lld wasi-libc libclang-rt-dev-wasm32"; \
		echo "Elsewhere, unpack wasi-sdk, and give its clang: make playground WASM_CC=PATH"; \
		exit 1; } >&2

.PHONY: playground wasm-tools
