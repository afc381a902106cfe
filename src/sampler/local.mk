libtachyon_a_SOURCES += \
	src/sampler/activity.c \
	src/sampler/alarm.c \
	src/sampler/alarm.h \
	src/sampler/collector.c \
	src/sampler/method.c \
	src/sampler/method.h \
	src/sampler/pace.c \
	src/sampler/pace.h \
	src/sampler/parking.c \
	src/sampler/preempt.c \
	src/sampler/preempt.h \
	src/sampler/priority.c \
	src/sampler/priority.h \
	src/sampler/publish.c \
	src/sampler/reader.c \
	src/sampler/roster.c \
	src/sampler/sampler.c \
	src/sampler/sampler.h \
	src/sampler/surveyor.c \
	src/sampler/surveyor.h \
	src/sampler/sweep.c \
	src/sampler/watch.c \
	src/sampler/watch.h
