# Targets for the test runner that need the generated Makefile's variables. Read after it.

.PHONY: list-tests test-script tidy

list-tests:
	@echo $(TESTS)

# Prints how "make check" starts PROGRAM. Running it here would lose its exit status.
test-script: $(PROGRAM)
	$(info export srcdir=$(srcdir); $(AM_TESTS_ENVIRONMENT) $(TESTS_ENVIRONMENT) $(abspath $<))@:

# One set of flags for all files: every target's, and MPI's. Paths are relative to the build tree.
TIDY_FLAGS := -std=gnu11 $(DEFS) $(DEFAULT_INCLUDES) $(CHECK_CFLAGS) $(SODIUM_CFLAGS) \
	$(foreach flags,$(filter %_CPPFLAGS,$(.VARIABLES)),$($(flags))) \
	$(addprefix -isystem ,$(shell mpicc.openmpi --showme:incdirs))

# Only the comparison installs StarPU.
tidy: $(patsubst %.c,tidy/%.clean,$(filter-out %/starpu_bench.c,$(filter %.c,$(C_FILES))))

tidy/%.clean: $(srcdir)/%.c $(addprefix $(srcdir)/,.clang-tidy $(filter %.h,$(C_FILES)))
	nice clang-tidy --quiet $< -- $(TIDY_FLAGS) -fno-caret-diagnostics
	mkdir -p $(@D) && touch $@
