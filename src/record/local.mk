libtachyon_a_SOURCES += \
	src/record/chunk.c \
	src/record/chunk.h \
	src/record/columns.h \
	src/record/decoder.c \
	src/record/decoder.h \
	src/record/field.h \
	src/record/file.c \
	src/record/file.h \
	src/record/readers.h \
	src/record/recorder.c \
	src/record/recording.c \
	src/record/recording.h \
	src/record/sink.c \
	src/record/sink.h \
	src/record/streams.c \
	src/record/streams.h \
	src/record/tachyon.c \
	src/record/tachyon.h \
	src/record/tachyon_records.c \
	src/record/tachyon_tables.c \
	src/record/ttop.c \
	src/record/writer.c \
	src/record/writer.h
