AC_INIT([tachyon-top], [1.0])
AC_CONFIG_SRCDIR([src/base/ring.c])
AC_CONFIG_AUX_DIR([aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects -Wall tar-ustar])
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
NEED_LIBRARY([ZLIB], [zlib], [zlib1g-dev])
NEED_LIBRARY([CMOCKA], [cmocka], [libcmocka-dev])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make every warning an error])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
