libtachyon_a_SOURCES += \
	src/session/candidates.c \
	src/session/candidates.h \
	src/session/chain.c \
	src/session/chain.h \
	src/session/control.c \
	src/session/control.h \
	src/session/delivery.c \
	src/session/delivery.h \
	src/session/export_job.c \
	src/session/export_job.h \
	src/session/member.c \
	src/session/member.h \
	src/session/overflow.c \
	src/session/overflow.h \
	src/session/replay.c \
	src/session/report.c \
	src/session/report.h \
	src/session/resolve.c \
	src/session/resolve.h \
	src/session/session.c \
	src/session/session.h \
	src/session/sources.c \
	src/session/sources.h \
	src/session/state.h \
	src/session/supervisor.c \
	src/session/supervisor.h
