libtachyon_a_SOURCES += \
	src/export/format.h \
	src/export/output.h
