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
	src/cpython/coroutines.c \
	src/cpython/coroutines.h \
	src/cpython/dicts.c \
	src/cpython/futures.c \
	src/cpython/futures.h \
	src/cpython/loops.c \
	src/cpython/loops.h \
	src/cpython/modules.c \
	src/cpython/modules.h \
	src/cpython/names.c \
	src/cpython/names.h \
	src/cpython/objects.c \
	src/cpython/objects.h \
	src/cpython/running.c \
	src/cpython/survey.c \
	src/cpython/survey.h \
	src/cpython/task_list.c \
	src/cpython/task_list.h \
	src/cpython/tasks.c \
	src/cpython/tasks.h \
	src/cpython/waiters.c \
	src/cpython/waiters.h \
	src/cpython/witness.c \
	src/cpython/witness.h \
	src/cpython/layout.c \
	src/cpython/layout_table.c \
	src/cpython/layout_table.h \
	src/cpython/opcodes.c \
	src/cpython/strings.c

libtachyon_a_SOURCES += \
	src/cpython/runtime.c \
	src/cpython/version.c \
	src/cpython/version.h
libtachyon_a_SOURCES += src/cpython/lines.c
libtachyon_a_SOURCES += src/cpython/lines.h
libtachyon_a_SOURCES += src/cpython/frames.c
libtachyon_a_SOURCES += src/cpython/frames.h
libtachyon_a_SOURCES += src/cpython/code_object.c
libtachyon_a_SOURCES += src/cpython/code_object.h
libtachyon_a_SOURCES += src/cpython/code.c
libtachyon_a_SOURCES += src/cpython/verify.c
libtachyon_a_SOURCES += src/cpython/verify.h
libtachyon_a_SOURCES += src/cpython/stack.c
libtachyon_a_SOURCES += src/cpython/stack.h
libtachyon_a_SOURCES += src/cpython/states.c
libtachyon_a_SOURCES += src/cpython/states.h
