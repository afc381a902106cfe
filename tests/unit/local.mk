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
scene_sources = tests/unit/scene.c tests/unit/scene.h tests/unit/seeded.h
unit_tests += tests/unit/test_aggregator
tests_unit_test_aggregator_SOURCES = tests/unit/test_aggregator.c $(scene_sources)
unit_tests += tests/unit/test_findings
tests_unit_test_findings_SOURCES = tests/unit/test_findings.c $(scene_sources)
unit_tests += tests/unit/test_statistics
tests_unit_test_statistics_SOURCES = tests/unit/test_statistics.c $(scene_sources)
unit_tests += tests/unit/test_task_tree
tests_unit_test_task_tree_SOURCES = tests/unit/test_task_tree.c $(scene_sources)
unit_tests += tests/unit/test_window
tests_unit_test_window_SOURCES = tests/unit/test_window.c $(scene_sources) \
	tests/unit/random_run.c tests/unit/random_run.h
unit_tests += tests/unit/test_layout
tests_unit_test_layout_SOURCES = tests/unit/test_layout.c
unit_tests += tests/unit/test_links
tests_unit_test_links_SOURCES = tests/unit/test_links.c
unit_tests += tests/unit/test_census_reads
tests_unit_test_census_reads_SOURCES = tests/unit/test_census_reads.c \
	tests/unit/live_python.c tests/unit/live_python.h
unit_tests += tests/unit/test_census
tests_unit_test_census_SOURCES = tests/unit/test_census.c
unit_tests += tests/unit/test_failed_reads
tests_unit_test_failed_reads_SOURCES = tests/unit/test_failed_reads.c \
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
