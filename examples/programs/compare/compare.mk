# compare's part of the Makefile

MANUAL = examples/manual

# The charts that the guides show, from the commands that they print
GUIDES = $(wildcard $(MANUAL)/guide-*.md)
guide-charts: $(BUILD)/compare
	sed -n '/^    build\/compare data\/tinyshakespeare/,/--out/p' $(GUIDES) | \
		sed 's, build/, $(BUILD)/,g' | sh -e
	for chart in $$(sed -n 's/^!.*(charts\/\(.*\/.*\))$$/\1/p' $(GUIDES)); do \
		mkdir -p $(MANUAL)/charts/$${chart%/*} && \
		cp $(BUILD)/$${chart%/*}/charts/$${chart#*/} $(MANUAL)/charts/$$chart || exit 1; \
	done

.PHONY: guide-charts
