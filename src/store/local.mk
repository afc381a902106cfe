libtachyon_a_SOURCES += \
	src/store/aggregator.c \
	src/store/aggregator.h \
	src/store/builder.c \
	src/store/builder.h \
	src/store/epochs.c \
	src/store/epochs.h \
	src/store/event_tracker.c \
	src/store/event_tracker.h \
	src/store/feed.c \
	src/store/feed.h \
	src/store/heap_demand.h \
	src/store/history.c \
	src/store/history.h \
	src/store/migration.c \
	src/store/migration.h \
	src/store/totals.c \
	src/store/totals.h \
	src/store/wait_log.c \
	src/store/wait_log.h
