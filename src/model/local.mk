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
