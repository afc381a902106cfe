libtachyon_a_SOURCES += \
	src/cpython/code.h \
	src/cpython/layout.h \
	src/cpython/opcodes.h \
	src/cpython/running.h \
	src/cpython/runtime.h \
	src/cpython/strings.h
libtachyon_a_SOURCES += src/cpython/interpreters.c
libtachyon_a_SOURCES += src/cpython/interpreters.h
