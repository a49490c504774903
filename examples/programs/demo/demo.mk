# The demo's part of the Makefile. Its program lies beside its report.

$(BUILD)/demo/demo: $(BUILD)/objects/demo.o $(call folder,demo) $(COMPARE) $(SUPPORT) $(BUILD)/normtx.o
	@mkdir -p $(@D)
	$(FAST) $^ -lm -o $@

demo: $(BUILD)/demo/demo
	@$< data/tales.txt --out $(BUILD)/demo

.PHONY: demo
