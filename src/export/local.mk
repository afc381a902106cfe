libtachyon_a_SOURCES += \
	src/export/binary.c \
	src/export/collapsed.c \
	src/export/excerpt.c \
	src/export/excerpt.h \
	src/export/format.c \
	src/export/format.h \
	src/export/output.c \
	src/export/output.h \
	src/export/place.c \
	src/export/place.h \
	src/export/jsonl.c \
	src/export/pstats.c \
	src/export/pstats.h \
	src/export/pstats_table.c \
	src/export/sites.c \
	src/export/sites.h \
	src/export/tally.c \
	src/export/tally.h

# The formats for outside viewers.
libtachyon_a_SOURCES += \
	src/export/flamegraph.c \
	src/export/gecko.c \
	src/export/gecko_rows.c \
	src/export/gecko_rows.h \
	src/export/gecko_tables.c \
	src/export/gecko_tables.h \
	src/export/heat.c \
	src/export/heat.h \
	src/export/heatmap.c \
	src/export/json_text.c \
	src/export/json_text.h \
	src/export/listing.c \
	src/export/listing.h \
	src/export/naming.c \
	src/export/naming.h \
	src/export/page.c \
	src/export/page.h \
	src/export/perfetto.c \
	src/export/perfetto_fields.h \
	src/export/perfetto_sequence.c \
	src/export/perfetto_sequence.h \
	src/export/pprof.c \
	src/export/protobuf.c \
	src/export/protobuf.h \
	src/export/timeline.c \
	src/export/timeline.h

pages = \
	src/export/pages/flamegraph.css \
	src/export/pages/flamegraph.html \
	src/export/pages/flamegraph.js \
	src/export/pages/heatmap-file.html \
	src/export/pages/heatmap-file.js \
	src/export/pages/heatmap-index.html \
	src/export/pages/heatmap-index.js \
	src/export/pages/heatmap.css \
	src/export/pages/heatmap.js \
	src/export/pages/page.css \
	src/export/pages/page.js \
	src/export/pages/profile.js \
	src/export/pages/tooltip.js
EXTRA_DIST += $(pages)

# The pages as a C table of names and bytes, for page.c.
BUILT_SOURCES += src/export/pages.inc
CLEANFILES += src/export/pages.inc
src/export/pages.inc: $(pages)
	$(AM_V_at)$(MKDIR_P) $(@D)
	$(AM_V_GEN)for page in $(pages); do \
		echo "{\"$${page##*/}\", (const unsigned char[]){"; \
		od -A n -v -t u1 "$(srcdir)/$$page" | sed 's/[0-9][0-9]*/&,/g'; \
		echo '0}},'; \
	done >$@.new && mv $@.new $@
