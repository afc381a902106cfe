libtachyon_a_SOURCES += \
	src/target/memory.c \
	src/target/memory.h \
	src/target/process.h
