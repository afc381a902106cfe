EXTRA_DIST += \
	tests/README \
	tests/bench \
	tests/data \
	tests/fail-on-reports \
	tests/fuzz \
	tests/integration \
	tests/biome.json \
	tests/link-musl-python \
	tests/lint-pages \
	tests/package.json \
	tests/run-pytest \
	tests/targets

.PHONY: bench check-sanitized check-threads fuzz unit-tests soak

tests_source = $(abs_srcdir)/tests
test_environment = TACHYON_TOP='$(abs_builddir)/tachyon-top' PYTHONPATH='$(tests_source)/integration' \
	PYTHONDONTWRITEBYTECODE=1
run_python = $(test_environment) /usr/bin/python3

# Makes recordings with known contents.
check_PROGRAMS += tests/compose
tests_compose_SOURCES = tests/compose.c
check_PROGRAMS += tests/synthesise
tests_synthesise_SOURCES = tests/synthesise.c tests/unit/seeded.h

# make check [INTEGRATION=test_x.py] [PYTEST_FLAGS='-k x']
check-local: check-TESTS
	$(test_environment) $(srcdir)/tests/run-pytest $(PYTEST_FLAGS) $(INTEGRATION)

unit-tests: $(check_PROGRAMS)

# The installed program profiles a real one.
installcheck-local:
	'$(DESTDIR)$(bindir)/tachyon-top' run --collapsed -o - -m timeit 'sorted(range(1000))' \
		| grep -q 'timeit.py:main:'

# Two more builds, inside this one. The first has libFuzzer's counters too. Unlike gcc, clang
# warns of every table row that leaves its last members zero.
clang_flags = -Wno-missing-field-initializers
configure_sanitized = mkdir -p $(@D) && cd $(@D) && \
	'$(abs_srcdir)/configure' --quiet --disable-hardening CC=clang
sanitized/Makefile:
	$(configure_sanitized) \
		CFLAGS='$(clang_flags) -O1 -g1 -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all $(FUZZ_CFLAGS)'
thread-sanitized/Makefile:
	$(configure_sanitized) CFLAGS='$(clang_flags) -O0 -g1 -fsanitize=thread'

# Sanitizers make the optimizer slow, so CI passes -O0 for the code that need not keep time.
cold_objects = src/cli/%.o src/export/%.o src/session/%.o tests/%.o tui/%.o
$(cold_objects): CFLAGS += $(COLD_CFLAGS)

check-sanitized: all sanitized/Makefile
	$(srcdir)/tests/fail-on-reports $(MAKE) -C sanitized check

threaded_tests = test_concurrency.py
threaded_unit_tests = tests/unit/test_aggregator tests/unit/test_findings tests/unit/test_formats \
	tests/unit/test_ring tests/unit/test_statistics tests/unit/test_symbols \
	tests/unit/test_task_tree tests/unit/test_window tests/unit/test_worker
check-threads: all thread-sanitized/Makefile
	$(srcdir)/tests/fail-on-reports $(MAKE) -C thread-sanitized check \
		TESTS='$(threaded_unit_tests)' INTEGRATION='$(or $(INTEGRATION),$(threaded_tests))'

# make fuzz [FUZZ='NAME...'] [FUZZ_SECONDS=600]
fuzz: all sanitized/Makefile
	+$(srcdir)/tests/fuzz/run $(FUZZ)

# Only the sanitized build can make these.
fuzz/%: $(srcdir)/tests/fuzz/fuzz_%.c libtachyon.a
	$(AM_V_at)mkdir -p fuzz
	$(AM_V_CCLD)$(COMPILE) -fsanitize=fuzzer $(AM_LDFLAGS) -o $@ $< $(LDADD)

# make bench [BENCH='NAME...']
bench: all tests/compose tests/synthesise
	$(srcdir)/bootstrap peers
	$(run_python) $(srcdir)/tests/bench/run.py $(BENCH)

SOAK_MINUTES ?= 30
soak: all
	$(run_python) $(srcdir)/tests/integration/soak.py $(SOAK_MINUTES)

dist-hook:
	find '$(distdir)' -name __pycache__ -prune -exec rm -rf {} +

distclean-local:
	rm -rf sanitized thread-sanitized tests/musl
