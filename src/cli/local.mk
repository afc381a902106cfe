bin_PROGRAMS += tachyon-top
tachyon_top_LDADD = libtui.a libtachyon.a $(NCURSES_LIBS) $(ZSTD_LIBS) $(CJSON_LIBS) \
	$(ELF_LIBS) $(ZLIB_LIBS) -lm
tachyon_top_SOURCES = \
	src/cli/attach.c \
	src/cli/backstage.c \
	src/cli/backstage.h \
	src/cli/child.c \
	src/cli/child.h \
	src/cli/closing.c \
	src/cli/closing.h \
	src/cli/commands.h \
	src/cli/dump.c \
	src/cli/help.c \
	src/cli/main.c \
	src/cli/moment.c \
	src/cli/moment.h \
	src/cli/moment_json.c \
	src/cli/moment_text.c \
	src/cli/option_table.c \
	src/cli/options.c \
	src/cli/options.h \
	src/cli/replay.c \
	src/cli/run.c \
	src/cli/say.c \
	src/cli/say.h \
	src/cli/signals.c \
	src/cli/signals.h \
	src/cli/stats.c \
	src/cli/stats.h \
	src/cli/target.c \
	src/cli/target.h \
	src/cli/values.c \
	src/cli/values.h

bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = completions/tachyon-top.bash
zshcompletiondir = $(datadir)/zsh/site-functions
dist_zshcompletion_DATA = completions/_tachyon-top
