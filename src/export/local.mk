libtachyon_a_SOURCES += \
	src/export/binary.c \
	src/export/collapsed.c \
	src/export/destination.c \
	src/export/destination.h \
	src/export/excerpt.c \
	src/export/excerpt.h \
	src/export/format.c \
	src/export/format.h \
	src/export/frame_names.c \
	src/export/frame_names.h \
	src/export/heap_lines.c \
	src/export/heap_lines.h \
	src/export/json_text.c \
	src/export/json_text.h \
	src/export/jsonl.c \
	src/export/output.c \
	src/export/output.h \
	src/export/pid_labels.c \
	src/export/pid_labels.h \
	src/export/pprof.c \
	src/export/protobuf.c \
	src/export/protobuf.h \
	src/export/rare_stacks.c \
	src/export/rare_stacks.h \
	src/export/sample_counts.h \
	src/export/sites.c \
	src/export/sites.h \
	src/export/source_text.c \
	src/export/source_text.h \
	src/export/stack_totals.c \
	src/export/stack_totals.h \
	src/export/timeline.c \
	src/export/timeline.h

# The large formats, a folder each.
libtachyon_a_SOURCES += \
	src/export/gecko/columns.c \
	src/export/gecko/columns.h \
	src/export/gecko/gecko.c \
	src/export/gecko/rows.c \
	src/export/gecko/rows.h \
	src/export/gecko/tables.c \
	src/export/gecko/tables.h \
	src/export/html/flamegraph.c \
	src/export/html/heatmap.c \
	src/export/html/line_totals.c \
	src/export/html/line_totals.h \
	src/export/html/page.c \
	src/export/html/page.h \
	src/export/perfetto/fields.h \
	src/export/perfetto/perfetto.c \
	src/export/perfetto/sequence.c \
	src/export/perfetto/sequence.h \
	src/export/pstats/pstats.c \
	src/export/pstats/table.c \
	src/export/pstats/table.h

pages = \
	src/export/html/assets/details.js \
	src/export/html/assets/flamegraph.css \
	src/export/html/assets/flamegraph.html \
	src/export/html/assets/flamegraph.js \
	src/export/html/assets/graph.js \
	src/export/html/assets/heatmap-file.html \
	src/export/html/assets/heatmap-file.js \
	src/export/html/assets/heatmap-index.html \
	src/export/html/assets/heatmap-index.js \
	src/export/html/assets/heatmap.css \
	src/export/html/assets/heatmap.js \
	src/export/html/assets/page.css \
	src/export/html/assets/page.js \
	src/export/html/assets/profile.js \
	src/export/html/assets/rankings.js \
	src/export/html/assets/state.js \
	src/export/html/assets/switches.js
EXTRA_DIST += $(pages)

# The pages as a C table of names and bytes, for page.c.
BUILT_SOURCES += src/export/html/assets.inc
CLEANFILES += src/export/html/assets.inc
src/export/html/assets.inc: $(pages)
	$(AM_V_at)$(MKDIR_P) $(@D)
	$(AM_V_GEN)for page in $(pages); do \
		echo "{\"$${page##*/}\", (const unsigned char[]){"; \
		od -A n -v -t u1 "$(srcdir)/$$page" | sed 's/[0-9][0-9]*/&,/g'; \
		echo '0}},'; \
	done >$@.new && mv $@.new $@
