libtachyon_a_SOURCES += \
	src/export/binary.c \
	src/export/collapsed.c \
	src/export/format.c \
	src/export/format.h \
	src/export/output.c \
	src/export/output.h \
	src/export/place.c \
	src/export/place.h \
	src/export/pstats.h \
	src/export/tally.c \
	src/export/tally.h
