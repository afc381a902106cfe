# One cmocka program for each file.
LDADD += $(CMOCKA_LIBS)
TESTS += $(unit_tests)
check_PROGRAMS += $(unit_tests)
unit_tests =

unit_tests += tests/unit/test_cursor
tests_unit_test_cursor_SOURCES = tests/unit/test_cursor.c tests/unit/seeded.h
unit_tests += tests/unit/test_map
tests_unit_test_map_SOURCES = tests/unit/test_map.c tests/unit/seeded.h
unit_tests += tests/unit/test_ring
tests_unit_test_ring_SOURCES = tests/unit/test_ring.c tests/unit/seeded.h
unit_tests += tests/unit/test_secrets
tests_unit_test_secrets_SOURCES = tests/unit/test_secrets.c
unit_tests += tests/unit/test_text
tests_unit_test_text_SOURCES = tests/unit/test_text.c
unit_tests += tests/unit/test_worker
tests_unit_test_worker_SOURCES = tests/unit/test_worker.c
unit_tests += tests/unit/test_recording
tests_unit_test_recording_SOURCES = tests/unit/test_recording.c tests/unit/seeded.h \
	tests/unit/random_run.c tests/unit/random_run.h
unit_tests += tests/unit/test_formats
tests_unit_test_formats_SOURCES = tests/unit/test_formats.c tests/unit/seeded.h \
	tests/unit/random_run.c tests/unit/random_run.h
script_sources = tests/unit/script.c tests/unit/script.h tests/unit/seeded.h
unit_tests += tests/unit/test_aggregator
tests_unit_test_aggregator_SOURCES = tests/unit/test_aggregator.c $(script_sources)
unit_tests += tests/unit/test_findings
tests_unit_test_findings_SOURCES = tests/unit/test_findings.c $(script_sources)
unit_tests += tests/unit/test_statistics
tests_unit_test_statistics_SOURCES = tests/unit/test_statistics.c $(script_sources)
unit_tests += tests/unit/test_task_tree
tests_unit_test_task_tree_SOURCES = tests/unit/test_task_tree.c $(script_sources)
unit_tests += tests/unit/test_window
tests_unit_test_window_SOURCES = tests/unit/test_window.c $(script_sources) \
	tests/unit/random_run.c tests/unit/random_run.h
unit_tests += tests/unit/test_wait_log
tests_unit_test_wait_log_SOURCES = tests/unit/test_wait_log.c
unit_tests += tests/unit/test_layout
tests_unit_test_layout_SOURCES = tests/unit/test_layout.c
unit_tests += tests/unit/test_links
tests_unit_test_links_SOURCES = tests/unit/test_links.c
unit_tests += tests/unit/test_block_cache
tests_unit_test_block_cache_SOURCES = tests/unit/test_block_cache.c
unit_tests += tests/unit/test_census_reads
tests_unit_test_census_reads_SOURCES = tests/unit/test_census_reads.c \
	tests/unit/live_python.c tests/unit/live_python.h
unit_tests += tests/unit/test_census
tests_unit_test_census_SOURCES = tests/unit/test_census.c
unit_tests += tests/unit/test_failed_reads
tests_unit_test_failed_reads_SOURCES = tests/unit/test_failed_reads.c \
	tests/unit/live_ticker.c tests/unit/live_ticker.h \
	tests/unit/live_python.c tests/unit/live_python.h
unit_tests += tests/unit/test_copier
tests_unit_test_copier_SOURCES = tests/unit/test_copier.c \
	tests/unit/live_ticker.c tests/unit/live_ticker.h \
	tests/unit/live_python.c tests/unit/live_python.h
unit_tests += tests/unit/test_pace
tests_unit_test_pace_SOURCES = tests/unit/test_pace.c
unit_tests += tests/unit/test_symbols
tests_unit_test_symbols_SOURCES = tests/unit/test_symbols.c
unit_tests += tests/unit/test_screen
tests_unit_test_screen_SOURCES = tests/unit/test_screen.c
tests_unit_test_screen_CPPFLAGS = $(libtui_a_CPPFLAGS)
tests_unit_test_screen_LDADD = libtui.a $(LDADD) $(NCURSES_LIBS)
unit_tests += tests/unit/test_process
tests_unit_test_process_SOURCES = tests/unit/test_process.c
unit_tests += tests/unit/test_unwinder
tests_unit_test_unwinder_SOURCES = tests/unit/test_unwinder.c
unit_tests += tests/unit/test_tracker
tests_unit_test_tracker_SOURCES = tests/unit/test_tracker.c
unit_tests += tests/unit/test_cgroup
tests_unit_test_cgroup_SOURCES = tests/unit/test_cgroup.c
unit_tests += tests/unit/test_policy
tests_unit_test_policy_SOURCES = tests/unit/test_policy.c
unit_tests += tests/unit/test_sampler
tests_unit_test_sampler_SOURCES = tests/unit/test_sampler.c
if KERNEL_CAPTURE
unit_tests += tests/unit/test_kernel_program
tests_unit_test_kernel_program_SOURCES = tests/unit/test_kernel_program.c
endif
unit_tests += tests/unit/test_own_code
tests_unit_test_own_code_SOURCES = tests/unit/test_own_code.c $(script_sources)
unit_tests += tests/unit/test_trend
tests_unit_test_trend_SOURCES = tests/unit/test_trend.c
