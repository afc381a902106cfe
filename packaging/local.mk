EXTRA_DIST += \
	packaging/archives.py \
	packaging/build \
	packaging/cross-build \
	packaging/licences \
	packaging/private-apt \
	packaging/self_contained.c \
	packaging/wheel_backend.py \
	pyproject.toml \
	tests/packages \
	tests/platforms
CLEANFILES += tachyon-top-static tachyon-top-static.map packaging/cJSON.o packaging/terminals

built_in_terminals = xterm xterm-256color screen screen-256color screen.xterm-256color tmux \
	tmux-256color linux rxvt-unicode-256color vt100 vt220

packaging/terminals:
	$(AM_V_at)$(MKDIR_P) packaging
	$(AM_V_GEN)set -e; for name in $(built_in_terminals); do \
		entry=`infocmp -x -0 -Q2 -q $$name`; \
		printf '%s\0/etc/terminfo:/lib/terminfo:/usr/share/terminfo:%s\0' $$name "$$entry"; \
	done >$@.new && mv $@.new $@

# make tachyon-top-static CJSON_SOURCE=FOLDER links the usual objects into one static file.
packaging/cJSON.o: packaging/terminals
	$(AM_V_CC)$(CC) $(HARDENING) $(CFLAGS) -c '$(CJSON_SOURCE)/cJSON.c' -o $@

tachyon-top-static: packaging/self_contained.c packaging/cJSON.o $(tachyon_top_OBJECTS) libtui.a \
		libtachyon.a
	$(AM_V_CCLD)$(CC) -D_GNU_SOURCE $(AM_CFLAGS) $(CFLAGS) $(LDFLAGS) -static-pie -s -o $@ $^ \
		-Wl,-z,relro,-z,now,-z,noexecstack,--gc-sections,-Map=$@.map \
		-Wl,--wrap=__open_nocancel,--wrap=getenv,--wrap=__libc_dlopen_mode \
		$(NCURSES_LIBS) $(filter-out -lcjson,$(libraries)) -llzma -lbz2 -lzstd
