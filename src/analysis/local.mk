libtachyon_a_SOURCES += \
	src/analysis/aggregator.h
