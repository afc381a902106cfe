libtachyon_a_SOURCES += \
	src/export/binary.c \
	src/export/collapsed.c \
	src/export/format.c \
	src/export/format.h \
	src/export/output.c \
	src/export/output.h \
	src/export/place.c \
	src/export/place.h \
	src/export/jsonl.c \
	src/export/pstats.c \
	src/export/pstats.h \
	src/export/pstats_table.c \
	src/export/sites.c \
	src/export/sites.h \
	src/export/tally.c \
	src/export/tally.h
