libtachyon_a_SOURCES += \
	src/capture/backend.h \
	src/capture/capturer.c \
	src/capture/capturer.h \
	src/capture/copier.c \
	src/capture/copier.h \
	src/capture/kernel_program.h \
	src/capture/kernel_refusal.c \
	src/capture/kernel_refusal.h \
	src/capture/kernel_slot.h \
	src/capture/native_request.h \
	src/capture/observation.h \
	src/capture/off_cpu.c \
	src/capture/off_cpu.h \
	src/capture/passive.c \
	src/capture/policy.c \
	src/capture/policy.h \
	src/capture/preempt.c \
	src/capture/scheduling.c \
	src/capture/scheduling.h \
	src/capture/stop.c \
	src/capture/task_registers.h

EXTRA_DIST += src/capture/kernel.bpf.c src/capture/task_registers.bpf.c

if KERNEL_CAPTURE
libtachyon_a_SOURCES += src/capture/kernel.c src/capture/kernel_program.c \
	src/capture/task_registers.c
BUILT_SOURCES += src/capture/kernel.bpf.inc src/capture/task_registers.bpf.inc
CLEANFILES += src/capture/kernel.bpf.inc src/capture/task_registers.bpf.inc
src/capture/kernel.bpf.inc: src/capture/kernel_slot.h
else
libtachyon_a_SOURCES += src/capture/kernel_absent.c
endif

# An eBPF object, as the bytes of an array.
%.bpf.inc: %.bpf.c
	$(AM_V_at)$(MKDIR_P) $(@D)
	$(AM_V_GEN)$(BPF_CC) -target bpfel -O2 -Wall -Wextra -Wconversion $(WERROR) -I$(srcdir)/src \
		$(BPF_CFLAGS) $(BPF_CPPFLAGS) -c $< -o $@.o
	$(AM_V_at)od -A n -v -t u1 $@.o | sed 's/[0-9][0-9]*/&,/g' >$@.new && mv $@.new $@ && rm $@.o
