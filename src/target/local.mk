libtachyon_a_SOURCES += \
	src/target/memory.c \
	src/target/memory.h \
	src/target/process.h

libtachyon_a_SOURCES += \
	src/target/access.c \
	src/target/access.h \
	src/target/elf_file.c \
	src/target/elf_file.h \
	src/target/elf_loaded.c \
	src/target/elf_loaded.h \
	src/target/family.c \
	src/target/family.h \
	src/target/images.c \
	src/target/images.h \
	src/target/proc_text.c \
	src/target/proc_text.h \
	src/target/process.c \
	src/target/root.c \
	src/target/root.h

libtachyon_a_SOURCES += \
	src/target/block_cache.c \
	src/target/block_cache.h
libtachyon_a_SOURCES += src/target/prefetch.c
libtachyon_a_SOURCES += src/target/prefetch.h
libtachyon_a_SOURCES += src/target/thread_probe.c
libtachyon_a_SOURCES += src/target/thread_probe.h
libtachyon_a_SOURCES += src/target/ptrace_stop.c
libtachyon_a_SOURCES += src/target/ptrace_stop.h
