libtachyon_a_SOURCES += \
	src/record/recording.h
