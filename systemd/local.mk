systemdunitdir = $(prefix)/lib/systemd/system
nodist_systemdunit_DATA = systemd/tachyon-top@.service
EXTRA_DIST += systemd/tachyon-top@.service.in
CLEANFILES += systemd/tachyon-top@.service

systemd/tachyon-top@.service: systemd/tachyon-top@.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) systemd && sed 's|[@]bindir@|$(bindir)|' $< >$@
