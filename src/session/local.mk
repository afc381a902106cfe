libtachyon_a_SOURCES += \
	src/session/candidates.h \
	src/session/session.h
