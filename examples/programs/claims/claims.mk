# The study's part of the Makefile

papers: $(BUILD)/papers $(TASK_PROGRAMS) $(if $(wildcard $(FASHION_PACKAGE)),fashion)
	$(BUILD)/papers $(TEXT) --out $(BUILD)/claims \
		$(if $(filter-out 0,$(QUICK)),--quick) $(if $(CLAIM),--claim $(CLAIM))

# The manual's tables and charts, from the runs in its claims.csv
claims-page: $(BUILD)/papers
	$(BUILD)/papers --report --out $(MANUAL) >$(BUILD)/verdicts.md
	{ sed '/^<!-- papers -->/q' $(MANUAL)/claims.md; cat $(BUILD)/verdicts.md; \
		sed -n '/^<!-- end -->/,$$p' $(MANUAL)/claims.md; } >$(BUILD)/claims.md
	cp $(BUILD)/claims.md $(MANUAL)/claims.md

.PHONY: papers claims-page
