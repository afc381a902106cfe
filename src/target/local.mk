libtachyon_a_SOURCES += \
	src/target/access.c \
	src/target/access.h \
	src/target/block_cache.c \
	src/target/block_cache.h \
	src/target/elf_file.c \
	src/target/elf_file.h \
	src/target/elf_loaded.c \
	src/target/elf_loaded.h \
	src/target/family.c \
	src/target/family.h \
	src/target/images.c \
	src/target/images.h \
	src/target/memory.c \
	src/target/memory.h \
	src/target/prefetch.c \
	src/target/prefetch.h \
	src/target/proc_text.c \
	src/target/proc_text.h \
	src/target/process.c \
	src/target/process.h \
	src/target/ptrace_stop.c \
	src/target/ptrace_stop.h \
	src/target/root.c \
	src/target/root.h \
	src/target/thread_probe.c \
	src/target/thread_probe.h
