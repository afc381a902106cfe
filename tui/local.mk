noinst_LIBRARIES += libtui.a
libtui_a_CPPFLAGS = $(AM_CPPFLAGS) $(NCURSES_CFLAGS)
libtui_a_SOURCES = \
	tui/app.c \
	tui/app.h \
	tui/cells.c \
	tui/cells.h \
	tui/commands.c \
	tui/commands.h \
	tui/go_to.c \
	tui/go_to.h \
	tui/header.c \
	tui/header.h \
	tui/keymap.c \
	tui/keymap.h \
	tui/layout.c \
	tui/layout.h \
	tui/listing.c \
	tui/listing.h \
	tui/pen.c \
	tui/pen.h \
	tui/picker.c \
	tui/picture.c \
	tui/picture.h \
	tui/prompt.c \
	tui/prompt.h \
	tui/scope.c \
	tui/scope.h \
	tui/stages.c \
	tui/stages.h \
	tui/style.c \
	tui/style.h \
	tui/table.c \
	tui/table.h \
	tui/terminal.c \
	tui/terminal.h \
	tui/tui.c \
	tui/tui.h \
	tui/view.c \
	tui/view.h \
	tui/views/compare.c \
	tui/views/events.c \
	tui/views/export.c \
	tui/views/findings.c \
	tui/views/flame.c \
	tui/views/functions.c \
	tui/views/health.c \
	tui/views/help.c \
	tui/views/locals.c \
	tui/views/own_code.c \
	tui/views/memory.c \
	tui/views/processes.c \
	tui/views/source.c \
	tui/views/stack.c \
	tui/views/tasks.c \
	tui/views/threads.c \
	tui/views/tree.c \
	tui/views/waits.c

EXTRA_DIST += demo/demo.py
