# The playground's checks. They need what `make playground` does, and Node, npm and Chromium.

PAGE_TOOLS = tests/playground/node_modules
PAGE_TEST = BUILD=$(BUILD) node

$(PAGE_TOOLS)/.package-lock.json: tests/playground/package-lock.json
	cd tests/playground && npm ci --no-audit --no-fund

lint-playground: $(PAGE_TOOLS)/.package-lock.json
	$(PAGE_TOOLS)/.bin/eslint -c tests/playground/eslint.config.js examples/playground tests/playground
	$(PAGE_TOOLS)/.bin/tsc -p examples/playground

test-playground: $(PAGE_TOOLS)/.package-lock.json playground $(BUILD)/train $(BUILD)/eval
	$(MAKE) -s playground BUILD=$(BUILD)/with-extra EXTRA=examples/my_placement.c
	$(PAGE_TEST) tests/playground/all.js

bench-playground: $(PAGE_TOOLS)/.package-lock.json playground
	$(PAGE_TEST) tests/playground/timing.js

.PHONY: lint-playground test-playground bench-playground
