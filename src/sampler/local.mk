libtachyon_a_SOURCES += \
	src/sampler/sampler.h \
	src/sampler/surveyor.h

libtachyon_a_SOURCES += src/sampler/surveyor.c
