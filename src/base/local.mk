libtachyon_a_SOURCES += \
	src/base/alloc.c \
	src/base/alloc.h \
	src/base/buffer.c \
	src/base/buffer.h \
	src/base/clock.c \
	src/base/clock.h \
	src/base/cursor.c \
	src/base/cursor.h \
	src/base/error.c \
	src/base/error.h \
	src/base/map.c \
	src/base/map.h \
	src/base/ring.c \
	src/base/ring.h \
	src/base/secrets.c \
	src/base/secrets.h \
	src/base/temporary.c \
	src/base/temporary.h \
	src/base/text.c \
	src/base/text.h \
	src/base/vec.c \
	src/base/vec.h \
	src/base/worker.c \
	src/base/worker.h
