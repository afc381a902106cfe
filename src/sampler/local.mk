libtachyon_a_SOURCES += \
	src/sampler/sampler.h \
	src/sampler/surveyor.h

libtachyon_a_SOURCES += src/sampler/surveyor.c
libtachyon_a_SOURCES += src/sampler/priority.c
libtachyon_a_SOURCES += src/sampler/priority.h
libtachyon_a_SOURCES += src/sampler/preempt.c
libtachyon_a_SOURCES += src/sampler/preempt.h
libtachyon_a_SOURCES += src/sampler/watch.c
libtachyon_a_SOURCES += src/sampler/watch.h
libtachyon_a_SOURCES += src/sampler/pace.c
libtachyon_a_SOURCES += src/sampler/pace.h
libtachyon_a_SOURCES += src/sampler/method.c
libtachyon_a_SOURCES += src/sampler/method.h
libtachyon_a_SOURCES += src/sampler/reader.c
libtachyon_a_SOURCES += src/sampler/sweep.c
libtachyon_a_SOURCES += src/sampler/roster.c
libtachyon_a_SOURCES += src/sampler/activity.c
libtachyon_a_SOURCES += src/sampler/collector.c
libtachyon_a_SOURCES += src/sampler/publish.c
libtachyon_a_SOURCES += src/sampler/sampler.c
libtachyon_a_SOURCES += src/sampler/parking.c
