libtachyon_a_SOURCES += \
	src/target/access.c \
	src/target/access.h \
	src/target/address_set.c \
	src/target/address_set.h \
	src/target/block_cache.c \
	src/target/block_cache.h \
	src/target/blockers.c \
	src/target/blockers.h \
	src/target/blocking_call.c \
	src/target/blocking_call.h \
	src/target/cgroup.c \
	src/target/cgroup.h \
	src/target/descriptors.c \
	src/target/descriptors.h \
	src/target/elf_file.c \
	src/target/elf_file.h \
	src/target/elf_loaded.c \
	src/target/elf_loaded.h \
	src/target/exit_status.c \
	src/target/exit_status.h \
	src/target/family.c \
	src/target/family.h \
	src/target/images.c \
	src/target/images.h \
	src/target/memory.c \
	src/target/memory.h \
	src/target/page_cache.c \
	src/target/page_cache.h \
	src/target/page_faults.h \
	src/target/page_faults_shared.h \
	src/target/pages.c \
	src/target/pages.h \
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
	src/target/sleep_age.c \
	src/target/sleep_age.h \
	src/target/sockets.c \
	src/target/sockets.h \
	src/target/thread_probe.c \
	src/target/thread_probe.h \
	src/target/turn_counter.c \
	src/target/turn_counter.h \
	src/target/unix_peer.c \
	src/target/unix_peer.h

EXTRA_DIST += src/target/page_faults.bpf.c

if KERNEL_CAPTURE
libtachyon_a_SOURCES += src/target/page_faults.c
BUILT_SOURCES += src/target/page_faults.bpf.inc
CLEANFILES += src/target/page_faults.bpf.inc
src/target/page_faults.bpf.inc: src/target/page_faults_shared.h
# Its maps are described by type information.
src/target/page_faults.bpf.inc: BPF_CPPFLAGS += -g -fdebug-compilation-dir=.
else
libtachyon_a_SOURCES += src/target/page_faults_absent.c
endif
