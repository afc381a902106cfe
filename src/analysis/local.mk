libtachyon_a_SOURCES += \
	src/analysis/aggregator.c \
	src/analysis/aggregator.h \
	src/analysis/builder.c \
	src/analysis/builder.h \
	src/analysis/call_tree.h \
	src/analysis/detail.h \
	src/analysis/episode.c \
	src/analysis/episode.h \
	src/analysis/events.h \
	src/analysis/findings.h \
	src/analysis/functions.h \
	src/analysis/history.c \
	src/analysis/history.h \
	src/analysis/origin.h \
	src/analysis/profile.h \
	src/analysis/stack_tree.c \
	src/analysis/stack_tree.h \
	src/analysis/strip.h \
	src/analysis/summary.h \
	src/analysis/task_tree.h \
	src/analysis/threads.h \
	src/analysis/window.h
