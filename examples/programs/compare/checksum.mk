# The checksums by which the store of runs tells one version of the code from another

# The code that decides a run's result. A new file in support/ counts until it is listed here.
PLUMBING = bigram buffer checksum earlier extra files flags history interrupts kinds machine \
	main_loop messages note numbers outputs program progress quoting saving start warmup
SUPPORT_CODE = $(filter-out $(foreach name,$(PLUMBING),%/$(name).c %/$(name).h), \
	$(sort $(wildcard $(SOURCE)/support/*.[ch])))
RUN_CODE = normtx.h $(SUPPORT_CODE) $(addprefix $(SOURCE)/compare/,measuring.c run.c spectrum.c)
ZOO_CODE = $(sort $(wildcard examples/zoo/*.h))

# $(call checksum,MACRO,FILES): a flag that defines the macro as a checksum of those files and of
# the -D flags. EXTRA_CODE stands for the EXTRA files, and changes only when list.c does.
STRIP = $(SOURCE)/compare/checksum.awk
EXTRA_CODE = keeps_prose=1 $(if $(EXTRA),$(BUILD)/extra/sources)
checksum = -D$(1)="\"$$({ LC_ALL=C awk -f $(STRIP) $(2) || date; \
	echo $(call quoted,$(filter -D% -U%,$(CPPFLAGS) $(CFLAGS))); } | cksum | cut -d' ' -f1)\""

$(BUILD)/objects/compare/store.o: $(STRIP) $(RUN_CODE) $(ZOO_CODE) $(BUILD)/extra/list.c
$(BUILD)/objects/compare/store.o: DEFINES = $(call checksum,CODE_CHECKSUM,$(RUN_CODE)) \
	$(call checksum,CATALOG_CHECKSUM,$(ZOO_CODE) $(EXTRA_CODE))

# Each task's program knows the checksum of its own code, and papers asks for it.
TASK_LIBRARY = normtx.h $(SUPPORT_CODE) $(SOURCE)/support/flags.c $(ZOO_CODE)
TASK_COMMON = $(sort $(wildcard examples/tasks/*/*.[ch] data/*.h))
TASK_MAINS = $(TASKS:%=$(BUILD)/tasks/%.o)
$(TASK_MAINS): $(STRIP) $(TASK_LIBRARY) $(TASK_COMMON) $(BUILD)/extra/list.c
$(TASK_MAINS): DEFINES = $(call checksum,CODE_CHECKSUM,$(TASK_LIBRARY) $(EXTRA_CODE) \
	$(TASK_COMMON) $(@:$(BUILD)/%.o=examples/%.c))
