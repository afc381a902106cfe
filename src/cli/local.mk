bin_PROGRAMS += tachyon-top
tachyon_top_LDADD = libtui.a libtachyon.a $(NCURSES_LIBS) $(libraries)
tachyon_top_SOURCES = \
	src/cli/attach.c \
	src/cli/captured_output.c \
	src/cli/captured_output.h \
	src/cli/child.c \
	src/cli/child.h \
	src/cli/closing.c \
	src/cli/closing.h \
	src/cli/collisions.c \
	src/cli/collisions.h \
	src/cli/commands.h \
	src/cli/dump.c \
	src/cli/dump/collect.c \
	src/cli/dump/dump.h \
	src/cli/dump/folding.c \
	src/cli/dump/folding.h \
	src/cli/dump/frames.c \
	src/cli/dump/frames.h \
	src/cli/dump/json.c \
	src/cli/dump/print.h \
	src/cli/dump/text.c \
	src/cli/heap_report.c \
	src/cli/heap_report.h \
	src/cli/help.c \
	src/cli/main.c \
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
