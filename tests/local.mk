EXTRA_DIST += tests/bench tests/fuzz tests/integration

run_python = TACHYON_TOP='$(abs_builddir)/tachyon-top' \
	PYTHONPATH='$(abs_srcdir)/tests/integration' PYTHONDONTWRITEBYTECODE=1 /usr/bin/python3

.PHONY: bench fuzz

# make check [INTEGRATION=test_x.py] [PYTEST_FLAGS='-k x']. After the unit tests, pytest runs a
# file to a worker, since a file shares its recordings; then those that need an idle machine.
# Status 5 means that there is none such.
pytest = cd '$(abs_srcdir)/tests/integration' && $(run_python) -m pytest -q -rfEs \
	-p no:cacheprovider $(PYTEST_FLAGS) $(INTEGRATION)
check-local: check-TESTS
	$(pytest) -m 'not alone' -n 4 --dist loadfile
	$(pytest) -m alone || test $$? = 5

# make bench [BENCH='NAME...']
bench: all
	$(srcdir)/bootstrap peers
	$(run_python) $(srcdir)/tests/bench/run.py $(BENCH)

# make fuzz [FUZZ='NAME...'] [FUZZ_SECONDS=600]
fuzz: all sanitized/Makefile
	$(srcdir)/tests/fuzz/run $(FUZZ)

# A second build, under AddressSanitizer and UndefinedBehaviorSanitizer, with libFuzzer's counters.
sanitized/Makefile:
	mkdir -p sanitized
	cd sanitized && '$(abs_srcdir)/configure' --quiet --disable-hardening CC=clang \
		CFLAGS='-O1 -g -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all'

# Only that build can make these.
fuzz/%: $(srcdir)/tests/fuzz/fuzz_%.c libtachyon.a
	$(AM_V_at)mkdir -p fuzz
	$(AM_V_CCLD)$(COMPILE) -fsanitize=fuzzer $(AM_LDFLAGS) -o $@ $< $(LDADD)
