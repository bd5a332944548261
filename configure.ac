AC_PREREQ([2.69])
AC_INIT([Weft], [0.1.0], [], [weft])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([build-aux/m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_DEFINE([WEFT_VERSION_MAJOR], m4_car(m4_unquote(m4_split(AC_PACKAGE_VERSION, [\.]))),
	  [Major release number])
AC_DEFINE([WEFT_VERSION_MINOR], m4_argn(2, m4_unquote(m4_split(AC_PACKAGE_VERSION, [\.]))),
	  [Minor release number])

AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static])

m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg.m4 is missing; on Debian, install pkgconf])])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [AC_MSG_ERROR([pkg-config is missing; on Debian, install pkgconf])])

dnl WEFT_REQUIRE(VARIABLE, MODULE, DEBIAN-PACKAGE)
AC_DEFUN([WEFT_REQUIRE],
	 [PKG_CHECK_MODULES([$1], [$2], [],
			    [AC_MSG_ERROR([$2 is missing; on Debian, install $3])])])

WEFT_REQUIRE([FABRIC], [libfabric >= 1.17], [libfabric-dev])
WEFT_REQUIRE([SODIUM], [libsodium], [libsodium-dev])
AC_CHECK_HEADER([uthash.h], [],
		[AC_MSG_ERROR([uthash.h is missing; on Debian, install uthash-dev])])
AC_CHECK_HEADER([CL/cl.h], [],
		[AC_MSG_ERROR([CL/cl.h is missing; on Debian, install opencl-c-headers])])
AC_CHECK_HEADER([bsd/sys/tree.h], [],
		[AC_MSG_ERROR([bsd/sys/tree.h is missing; on Debian, install libbsd-dev])])

AC_ARG_WITH([verbs], [AS_HELP_STRING([--without-verbs], [leave out the InfiniBand and RoCE link])])
AS_IF([test "$with_verbs" != no],
      [WEFT_REQUIRE([VERBS], [libibverbs >= 1.13], [libibverbs-dev (or pass --without-verbs)])
       AC_DEFINE([WEFT_HAVE_VERBS], [1], [Built with libibverbs])])
AM_CONDITIONAL([HAVE_VERBS], [test "$with_verbs" != no])

dnl "weft_bench rcache" compares with the release of UCX whose internal interface it knows.
PKG_CHECK_EXISTS([ucx-ucs >= 1.13 ucx-ucs < 1.14],
		 [AC_DEFINE_UNQUOTED([WEFT_UCS_LIBRARY],
				     ["$($PKG_CONFIG --variable=libdir ucx-ucs)/libucs.so.0"],
				     [The UCX library that weft_bench may load])])

PKG_CHECK_MODULES([CHECK], [check], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])
PKG_CHECK_MODULES([SECCOMP], [libseccomp], [have_seccomp=yes], [have_seccomp=no])
AM_CONDITIONAL([HAVE_SECCOMP], [test "$have_seccomp" = yes])

WEFT_CFLAGS="-std=gnu11 -Wall -Wextra -pthread"

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WEFT_CFLAGS="$WEFT_CFLAGS -Werror"])

AC_ARG_ENABLE([sanitizer],
	      [AS_HELP_STRING([--enable-sanitizer=LIST], [build with -fsanitize=LIST])])
AS_IF([test "${enable_sanitizer:-no}" != no],
      [WEFT_CFLAGS="$WEFT_CFLAGS -fsanitize=$enable_sanitizer -fno-sanitize-recover=all"
       WEFT_CFLAGS="$WEFT_CFLAGS -fno-omit-frame-pointer"])

dnl Instrumentation makes the first warning false. The second is about fences, and ours order
dnl accesses against other processes, which ThreadSanitizer does not see anyway. Clang has neither.
AS_IF([test "${enable_sanitizer:-no}" != no],
      [WEFT_CFLAGS="$WEFT_CFLAGS -Wno-unknown-warning-option"
       WEFT_CFLAGS="$WEFT_CFLAGS -Wno-maybe-uninitialized -Wno-tsan"])

AC_SUBST([WEFT_CFLAGS])
AC_CONFIG_FILES([Makefile weft.pc:include/weft.pc.in])
AC_OUTPUT

AS_IF([test "$have_check$have_seccomp" != yesyes],
      [AC_MSG_NOTICE(["make check" will leave tests out; on Debian, install check and libseccomp-dev])])
