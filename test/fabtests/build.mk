# Builds the named fabtests programs into the current folder, from the sources in $(SOURCE).
# fabtests' own configure and libtool would take several times as long as compiling does.

CPPFLAGS = -D_GNU_SOURCE -DHAVE_CONFIG_H -I. -I$(SOURCE)/include -I$(SOURCE)/multinode/include
CFLAGS = -g1 -w
LDLIBS = -lfabric -pthread -ldl -Wl,--wrap=ft_hmem_memset
VPATH = $(addprefix $(SOURCE)/,common functional benchmarks unit multinode/src) \
	$(dir $(MAKEFILE_LIST))

SHARED = shared.o hmem.o hmem_cuda.o hmem_neuron.o hmem_rocr.o hmem_ze.o common.o \
	benchmark_shared.o lazy_zero.o

.SECONDARY:

fi_%: %.o libfabtests.a
	$(CC) -o $@ $^ $(LDLIBS)

fi_multinode: harness.o pattern.o core.o timing.o libfabtests.a
	$(CC) -o $@ $^ $(LDLIBS)

libfabtests.a: $(SHARED)
	$(AR) rcs $@ $^

# It fills and checks every payload.
shared.o: CFLAGS += -O2

%.o: %.c config.h
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

config.h:
	printf '#define %s\n' 'HAVE_EPOLL 1' 'HAVE_CLOCK_GETTIME 1' 'HAVE___INT128 1' \
		'PACKAGE_VERSION "1.17"' >$@
