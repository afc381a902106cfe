libtachyon_a_SOURCES += \
	src/record/recording.h \
	src/record/sink.c \
	src/record/sink.h
