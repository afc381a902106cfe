libtachyon_a_SOURCES += \
	src/model/census.c \
	src/model/census.h \
	src/model/counters.c \
	src/model/counters.h \
	src/model/feed.c \
	src/model/feed.h \
	src/model/lens.c \
	src/model/lens.h \
	src/model/lifetime.c \
	src/model/lifetime.h \
	src/model/projection.c \
	src/model/projection.h \
	src/model/sample.c \
	src/model/sample.h \
	src/model/segment.c \
	src/model/segment.h \
	src/model/source.c \
	src/model/source.h \
	src/model/symbols.c \
	src/model/symbols.h
