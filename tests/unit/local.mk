# One cmocka program for each file.
LDADD += $(CMOCKA_LIBS)
TESTS += $(unit_tests)
check_PROGRAMS += $(unit_tests)
unit_tests =
