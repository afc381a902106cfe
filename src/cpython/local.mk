libtachyon_a_SOURCES += \
	src/cpython/code.h \
	src/cpython/layout.h \
	src/cpython/opcodes.h \
	src/cpython/running.h \
	src/cpython/runtime.h \
	src/cpython/strings.h
libtachyon_a_SOURCES += src/cpython/interpreters.c
libtachyon_a_SOURCES += src/cpython/interpreters.h

libtachyon_a_SOURCES += \
	src/cpython/layout.c \
	src/cpython/layout_table.c \
	src/cpython/layout_table.h \
	src/cpython/opcodes.c \
	src/cpython/strings.c

libtachyon_a_SOURCES += \
	src/cpython/runtime.c \
	src/cpython/version.c \
	src/cpython/version.h
