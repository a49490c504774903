# The tasks' part of the Makefile. Each C file in this folder is a program, linked with all of
# support/. Each C file in tests/tasks/ is a program that tests a model in double.

TASKS = $(basename $(notdir $(wildcard examples/tasks/*.c)))
TASK_PROGRAMS = $(addprefix $(BUILD)/,$(TASKS))
TASK_HEADERS = $(HEADERS) $(wildcard examples/tasks/*/*.h examples/zoo/*.h data/*.h)
TASK_SUPPORT = $(patsubst examples/%.c,$(BUILD)/%.o,$(wildcard examples/tasks/support/*.c))
TASK_TESTS = $(patsubst tests/tasks/%.c,$(BUILD)/tasks/tests/%,$(wildcard tests/tasks/*.c))

# This file is read before the rule for `all`.
.DEFAULT_GOAL = all

$(BUILD)/tasks/%.o: examples/tasks/%.c $(TASK_HEADERS)
	@mkdir -p $(@D)
	$(FAST_OBJECT) $(DEFINES) $< -o $@
$(TASK_PROGRAMS): $(BUILD)/%: $(BUILD)/tasks/%.o $(TASK_SUPPORT) $(SUPPORT) $(BUILD)/normtx.o
	$(FAST) $^ -lm -o $@

$(filter-out %/support,$(TASK_TESTS)): \
		$(BUILD)/tasks/tests/%: tests/tasks/%.c $(TASK_HEADERS) $(wildcard tests/tasks/*.h) \
		$(BUILD)/objects/support/library.double.o $(DOUBLE_BASICS)
	@mkdir -p $(@D)
	$(PLAIN) -O0 -DNORMTX_DOUBLE $(filter %.c %.o,$^) -lm -o $@

# This one tests the support, in float.
$(BUILD)/tasks/tests/support: tests/tasks/support.c $(TASK_SUPPORT) $(SUPPORT) $(BUILD)/normtx.o
	@mkdir -p $(@D)
	$(FAST) -O0 $(filter %.c %.o,$^) -lm -o $@

test-programs: $(TASK_TESTS) $(TASK_PROGRAMS)
test-all: test-tasks
test-tasks: $(TASK_PROGRAMS)
	sh tests/tasks/full_size.sh $(BUILD)

.PHONY: test-tasks
