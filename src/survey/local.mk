libtachyon_a_SOURCES += \
	src/survey/descriptors_job.c \
	src/survey/gauges_job.c \
	src/survey/growth_job.c \
	src/survey/heap_job.c \
	src/survey/job.h \
	src/survey/lines_job.c \
	src/survey/locals.c \
	src/survey/locals.h \
	src/survey/sleeps.c \
	src/survey/sleeps.h \
	src/survey/surveyor.c \
	src/survey/surveyor.h \
	src/survey/task_census_job.c \
	src/survey/thread_names_job.c \
	src/survey/thread_waits_job.c \
	src/survey/touched_pages.c \
	src/survey/touched_pages.h \
	src/survey/waits/deadlocks.c \
	src/survey/waits/deadlocks.h \
	src/survey/waits/namer.c \
	src/survey/waits/namer.h \
	src/survey/waits/sleepers.c \
	src/survey/waits/sleepers.h \
	src/survey/waits/task_waits.c \
	src/survey/waits/task_waits.h \
	src/survey/waits/thread_wait.c \
	src/survey/waits/thread_wait.h
