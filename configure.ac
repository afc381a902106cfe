AC_INIT([tachyon-top], [1.1])
AC_CONFIG_SRCDIR([src/base/ring.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects -Wall -Wno-portability tar-ustar])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB

m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing: install the package pkg-config])])
PKG_PROG_PKG_CONFIG

dnl NEED_LIBRARY(VARIABLE, MODULE, DEBIAN-PACKAGE)
AC_DEFUN([NEED_LIBRARY],
  [PKG_CHECK_MODULES([$1], [$2], [], [AC_MSG_ERROR([$2 is missing: install the package $3])])])
NEED_LIBRARY([NCURSES], [ncursesw], [libncurses-dev])
NEED_LIBRARY([ZSTD], [libzstd], [libzstd-dev])
NEED_LIBRARY([CJSON], [libcjson], [libcjson-dev])
NEED_LIBRARY([ELF], [libelf], [libelf-dev])
NEED_LIBRARY([DW], [libdw], [libdw-dev])
NEED_LIBRARY([ZLIB], [zlib], [zlib1g-dev])
NEED_LIBRARY([CMOCKA], [cmocka], [libcmocka-dev])
AC_CHECK_LIB([iberty], [cplus_demangle], [AC_SUBST([IBERTY_LIBS], [-liberty])],
  [AC_MSG_ERROR([libiberty is missing: install the package libiberty-dev])])

AC_ARG_ENABLE([kernel-capture],
  [AS_HELP_STRING([--disable-kernel-capture], [leave out the eBPF back end, which needs libbpf and clang])])
AC_ARG_VAR([BPF_CC], [the clang that compiles eBPF])
has_bpf=no
AS_IF([test "$enable_kernel_capture" != no],
  [AC_CHECK_PROGS([BPF_CC], [clang])
   AS_IF([test -n "$BPF_CC"], [PKG_CHECK_MODULES([BPF], [libbpf >= 1], [has_bpf=yes], [:])])
   AS_IF([test $has_bpf = no],
     [AC_MSG_ERROR([clang or libbpf is missing: install clang and libbpf-dev, or give --disable-kernel-capture])])
   dnl For <asm/types.h>, which is alike on every 64-bit machine.
   AC_SUBST([BPF_CPPFLAGS], ["-idirafter /usr/include/`$BPF_CC -print-target-triple | cut -d- -f1`-linux-gnu"])])
AM_CONDITIONAL([KERNEL_CAPTURE], [test $has_bpf = yes])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make every warning an error])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_ENABLE([hardening],
  [AS_HELP_STRING([--disable-hardening], [leave out the hardening flags, as sanitizers need])])

dnl HARDEN(FLAG): uses the flag if this compiler and CPU have it.
AC_DEFUN([HARDEN],
  [AC_MSG_CHECKING([whether $CC accepts $1])
   plain_cflags=$CFLAGS
   CFLAGS="$CFLAGS -Werror $1"
   AC_LINK_IFELSE([AC_LANG_PROGRAM([@%:@include <string.h>])],
     [HARDENING="$HARDENING $1"; AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
   CFLAGS=$plain_cflags])
AS_IF([test "$enable_hardening" != no],
  [HARDEN([-D_FORTIFY_SOURCE=2])
   HARDEN([-fstack-protector-strong])
   HARDEN([-fstack-clash-protection])
   HARDEN([-fcf-protection])
   HARDEN([-mbranch-protection=standard])
   HARDEN([-fPIE])
   HARDENING_LDFLAGS="-pie -Wl,-z,relro,-z,now,-z,noexecstack"])
AC_SUBST([HARDENING])
AC_SUBST([HARDENING_LDFLAGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
