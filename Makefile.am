AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src -Isrc -I$(srcdir) \
	$(ZSTD_CFLAGS) $(CJSON_CFLAGS) $(BPF_CFLAGS) $(DW_CFLAGS) $(ELF_CFLAGS) $(ZLIB_CFLAGS)
AM_CFLAGS = -std=c11 -pthread -Wall -Wextra -Wconversion $(HARDENING) $(WERROR)
AM_LDFLAGS = -pthread $(HARDENING_LDFLAGS)
ARFLAGS = cr
libraries = $(ZSTD_LIBS) $(CJSON_LIBS) $(BPF_LIBS) $(DW_LIBS) $(IBERTY_LIBS) $(ELF_LIBS) $(ZLIB_LIBS) -lm
LDADD = libtachyon.a $(libraries)

# Each folder's local.mk adds to these.
bin_PROGRAMS =
check_PROGRAMS =
noinst_LIBRARIES = libtachyon.a
libtachyon_a_SOURCES =
dist_man_MANS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = src/README .ci bootstrap .clang-format .clang-tidy .gitignore ruff.toml
TESTS =

include src/base/local.mk
include src/model/local.mk
include src/target/local.mk
include src/native/local.mk
include src/cpython/local.mk
include src/capture/local.mk
include src/sampler/local.mk
include src/survey/local.mk
include src/store/local.mk
include src/analysis/local.mk
include src/record/local.mk
include src/export/local.mk
include src/session/local.mk
include tui/local.mk
include src/cli/local.mk
include man/local.mk
include packaging/local.mk
include systemd/local.mk
include tests/local.mk
include tests/unit/local.mk
