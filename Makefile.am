AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/include $(FABRIC_CFLAGS)
AM_CFLAGS = $(WEFT_CFLAGS)

bin_PROGRAMS =
bin_SCRIPTS =
check_PROGRAMS =
check_LTLIBRARIES =
noinst_LTLIBRARIES =
dist_man_MANS =
CLEANFILES =
TESTS =
EXTRA_DIST = autogen.sh CHANGELOG.md LICENSE README.md

rdmaincludedir = $(includedir)/rdma
rdmainclude_HEADERS = include/rdma/fi_ext_weft.h

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = weft.pc

EXTRA_DIST += debian/changelog debian/control debian/docs debian/rules debian/source/format

include prov/Makefile.include
include util/Makefile.include
include util/bench/Makefile.include
include test/unit/Makefile.include
include test/behaviour/Makefile.include
include test/faults/Makefile.include
include test/fuzz/Makefile.include
include test/sched/Makefile.include
include test/mpi/Makefile.include
include test/tools/Makefile.include
