libtachyon_a_SOURCES += \
	src/model/census.h \
	src/model/counters.c \
	src/model/counters.h \
	src/model/feed.h \
	src/model/lens.h \
	src/model/sample.c \
	src/model/sample.h \
	src/model/segment.h \
	src/model/source.h \
	src/model/symbols.h
libtachyon_a_SOURCES += src/model/census.c
libtachyon_a_SOURCES += src/model/feed.c
libtachyon_a_SOURCES += src/model/lens.c
libtachyon_a_SOURCES += src/model/lifetime.c
libtachyon_a_SOURCES += src/model/lifetime.h
libtachyon_a_SOURCES += src/model/projection.c
libtachyon_a_SOURCES += src/model/projection.h
libtachyon_a_SOURCES += src/model/segment.c
libtachyon_a_SOURCES += src/model/source.c
libtachyon_a_SOURCES += src/model/symbols.c
