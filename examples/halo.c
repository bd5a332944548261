/*
 * A halo exchange on a symmetric heap. Four processes each own a strip of a grid that wraps around,
 * and write their edge rows straight into their neighbours' strips. Every process allocates in the
 * same order, so a row has the same offset in every heap and no addresses are exchanged.
 *
 *     cc -o halo halo.c $(pkg-config --cflags --libs weft) && weft_run ./halo
 */
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_ext_weft.h>
#include <rdma/fi_rma.h>

#define RANKS 4
#define ROWS 32 /* of each strip; rows 0 and ROWS + 1 are its halo */
#define COLUMNS 128
#define STEPS 100
#define KEY 1

typedef uint32_t row[COLUMNS];

enum side {
	TOP,
	BOTTOM
};

/* What a launcher would provide. */
static struct {
	pthread_barrier_t barrier;
	char addresses[RANKS][FI_NAME_MAX];
} * job;

static struct fi_info *info;
static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_av *av;
static struct fid_cq *cq;
static struct fid_ep *ep;
static unsigned sent, arrived[2];

#define CHECK(call) check(#call, call)

static ssize_t check(const char *call, ssize_t status)
{
	if (status < 0 && status != -FI_EAGAIN)
		errx(EXIT_FAILURE, "%s: %s", call, fi_strerror((int)-status));
	return status;
}

static void open_endpoint(int rank)
{
	struct fi_info *hints = fi_allocinfo();

	CHECK(hints ? 0 : -FI_ENOMEM);
	hints->caps = FI_RMA;
	hints->ep_attr->type = FI_EP_RDM;
	hints->fabric_attr->prov_name = strdup("weft");
	CHECK(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
	fi_freeinfo(hints);
	CHECK(fi_fabric(info->fabric_attr, &fabric, NULL));
	CHECK(fi_domain(fabric, info, &domain, NULL));
	CHECK(fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &av, NULL));
	CHECK(fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_DATA}, &cq, NULL));
	CHECK(fi_endpoint(domain, info, &ep, NULL));
	CHECK(fi_ep_bind(ep, &av->fid, 0));
	CHECK(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV));
	CHECK(fi_enable(ep));
	CHECK(fi_getname(&ep->fid, job->addresses[rank], &(size_t){FI_NAME_MAX}));
}

static void poll_once(void)
{
	struct fi_cq_data_entry entry;

	if (CHECK(fi_cq_read(cq, &entry, 1)) != 1)
		return;
	if (entry.flags & FI_REMOTE_CQ_DATA)
		arrived[entry.data]++;
	else
		sent++;
}

/* `halo` is a pointer into our own heap; the neighbour's has the same offset. */
static void put_row(row edge, int neighbour, row halo, enum side side, const char *base)
{
	while (CHECK(fi_writedata(ep, edge, sizeof(row), NULL, side, neighbour % RANKS,
				  (char *)halo - base, KEY, NULL)))
		poll_once();
}

static void mix(row out, const row above, const row here, const row below)
{
	for (int x = 0; x < COLUMNS; x++)
		out[x] = above[x] + 3 * below[x] + here[(x + 1) % COLUMNS];
}

static void fill(row *rows, int first, int count)
{
	for (int i = 0; i < count * COLUMNS; i++)
		rows[i / COLUMNS][i % COLUMNS] = (first * COLUMNS + i) * 2654435761U;
}

/* Steps alternate between two strips, so a neighbour that is a step ahead disturbs nothing. */
static void compute(int rank, row *strips[2], const char *base)
{
	for (unsigned step = 0; step < STEPS; step++) {
		row *old = strips[step % 2], *new = strips[!(step % 2)];

		put_row(old[1], rank + RANKS - 1, old[ROWS + 1], BOTTOM, base);
		put_row(old[ROWS], rank + 1, old[0], TOP, base);
		while (sent < 2 * (step + 1) || arrived[TOP] <= step || arrived[BOTTOM] <= step)
			poll_once();
		for (int y = 1; y <= ROWS; y++)
			mix(new[y], old[y - 1], old[y], old[y + 1]);
	}
}

static void compare_with_one_process(int rank, row *strip)
{
	enum {
		ALL = RANKS * ROWS
	};
	static row grids[2][ALL];

	fill(grids[0], 0, ALL);
	for (int step = 0; step < STEPS; step++) {
		row *old = grids[step % 2], *new = grids[!(step % 2)];

		for (int y = 0; y < ALL; y++)
			mix(new[y], old[(y + ALL - 1) % ALL], old[y], old[(y + 1) % ALL]);
	}
	if (memcmp(strip + 1, grids[STEPS % 2] + rank * ROWS, ROWS * sizeof(row)) != 0)
		errx(EXIT_FAILURE, "rank %d has a wrong result", rank);
}

static void run_rank(int rank)
{
	struct fi_weft_heap_ops *ops;
	struct fi_weft_heap_info heap_info;
	struct fi_weft_heap *heap;
	struct fid_mr *mr;
	row *strips[2];

	open_endpoint(rank);
	CHECK(fi_open_ops(&domain->fid, FI_WEFT_HEAP_OPS, 0, (void **)&ops, NULL));
	CHECK(ops->open(domain, 1 << 20, 0, &heap));
	CHECK(ops->query(heap, &heap_info));
	CHECK(fi_mr_reg(domain, heap_info.base, heap_info.size, FI_REMOTE_WRITE, 0, KEY, 0, &mr,
			NULL));
	for (int i = 0; i < 2; i++)
		CHECK(ops->alloc(heap, (ROWS + 2) * sizeof(row), 64, (void **)&strips[i]));
	fill(strips[0] + 1, rank * ROWS, ROWS);

	pthread_barrier_wait(&job->barrier);
	for (int peer = 0; peer < RANKS; peer++)
		CHECK(fi_av_insert(av, job->addresses[peer], 1, NULL, 0, NULL));
	compute(rank, strips, heap_info.base);
	compare_with_one_process(rank, strips[STEPS % 2]);

	CHECK(fi_close(&ep->fid));
	CHECK(fi_close(&mr->fid));
	CHECK(ops->close(heap));
	CHECK(fi_close(&cq->fid));
	CHECK(fi_close(&av->fid));
	CHECK(fi_close(&domain->fid));
	CHECK(fi_close(&fabric->fid));
	fi_freeinfo(info);
}

int main(void)
{
	pthread_barrierattr_t shared;

	job = mmap(NULL, sizeof(*job), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (job == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(&job->barrier, &shared, RANKS);

	for (int rank = 0; rank < RANKS; rank++) {
		pid_t child = fork();

		if (child < 0)
			err(EXIT_FAILURE, "fork");
		if (child == 0) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			run_rank(rank);
			return EXIT_SUCCESS;
		}
	}
	for (int status; wait(&status) > 0;) {
		if (status)
			return EXIT_FAILURE;
	}
	printf("%d ranks agree with one process after %d steps\n", RANKS, STEPS);
	return EXIT_SUCCESS;
}
