# compare's part of the Makefile

MANUAL = examples/manual

# All that decides a run's result. The first line of list.c stands for the EXTRA files.
CODE = normtx.h $(sort $(wildcard $(SOURCE)/support/*.[ch] $(SOURCE)/compare/*.[ch] \
	examples/zoo/*.h))
CHECKSUM = { cat $(CODE); sed 1q $(BUILD)/extra/list.c; \
	echo $(call quoted,$(filter -D% -U%,$(CPPFLAGS) $(CFLAGS))); } | cksum
$(BUILD)/objects/compare/checksum.o: $(CODE) $(BUILD)/extra/list.c
$(BUILD)/objects/compare/checksum.o: DEFINES = -DCODE_CHECKSUM="\"$$($(CHECKSUM))\""

demo: $(BUILD)/compare
	$(BUILD)/compare data/tales.txt --placement post,pre,peri,ngpt --lr 0.003,0.03,0.1 --warmup 20 \
		--layers 6 --heads 2 --width 64 --batch 8 --steps 200 --seeds 1 --eval_windows 128 \
		--samples --out $(BUILD)/demo

# The charts that the guides show, from the commands that they print
GUIDES = $(wildcard $(MANUAL)/guide-*.md)
guide-charts: $(BUILD)/compare
	sed -n '/^    build\/compare data\/tinyshakespeare/,/--out/p' $(GUIDES) | \
		sed 's, build/, $(BUILD)/,g' | sh -e
	for chart in $$(sed -n 's/^!.*(charts\/\(.*\/.*\))$$/\1/p' $(GUIDES)); do \
		mkdir -p $(MANUAL)/charts/$${chart%/*} && \
		cp $(BUILD)/$${chart%/*}/charts/$${chart#*/} $(MANUAL)/charts/$$chart || exit 1; \
	done

.PHONY: demo guide-charts
