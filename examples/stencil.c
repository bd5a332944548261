/*
 * Heat spreads over a grid, half of which is in each of two processes. Every step's send, receive
 * and kernel are queued ahead; then each process sleeps, and makes no call until the last is done.
 */
#include <err.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_ext_weft.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define ROWS 256 /* In each process. */
#define COLUMNS 1024
#define STEPS 50
#define PATIENCE_SECONDS 60

#define must(call) check(call, #call)

/* Rows 0 and ROWS + 1 are the edge of the grid, or a copy of the neighbour's row. */
static uint32_t grids[2][ROWS + 2][COLUMNS];

static const char source[] =
	"kernel void relax(global const uint *old, global uint *new) {\n"
	"  size_t width = get_global_size(0) + 2;\n"
	"  size_t i = (get_global_id(1) + 1) * width + get_global_id(0) + 1;\n"
	"  new[i] = (old[i - 1] + old[i + 1] + old[i - width] + old[i + width]) / 4;\n"
	"}\n";

static struct fi_info *info;
static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_av *av;
static struct fid_ep *ep;
static struct fid_cntr *start, *done;
static struct fi_weft_sched_ops *ops;
static struct fid_weft_sched *sched;

static void check(int status, const char *call)
{
	if (status)
		errx(EXIT_FAILURE, "%s: %s", call, fi_strerror(-status));
}

static uint32_t first_heat(int row, int column)
{
	return (uint32_t)(row * COLUMNS + column) * 2654435761U >> 12;
}

static void connect_to_neighbour(int channel)
{
	struct fi_cntr_attr counter = {.wait_obj = FI_WAIT_UNSPEC};
	struct fi_info *hints = fi_allocinfo();
	char address[256] = "";
	size_t size = sizeof(address);

	hints->fabric_attr->prov_name = strdup("weft");
	hints->caps = FI_TAGGED;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->data_progress = FI_PROGRESS_AUTO;
	must(fi_getinfo(FI_VERSION(1, 17), "127.0.0.1", NULL, FI_SOURCE, hints, &info));
	fi_freeinfo(hints);
	must(fi_fabric(info->fabric_attr, &fabric, NULL));
	must(fi_domain(fabric, info, &domain, NULL));
	must(fi_cntr_open(domain, &counter, &start, NULL));
	must(fi_cntr_open(domain, &counter, &done, NULL));
	must(fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &av, NULL));
	must(fi_endpoint(domain, info, &ep, NULL));
	must(fi_ep_bind(ep, &av->fid, 0));
	must(fi_enable(ep));
	must(fi_getname(&ep->fid, address, &size));
	if (write(channel, address, size) < 0 || read(channel, address, sizeof(address)) <= 0 ||
	    fi_av_insert(av, address, 1, NULL, 0, NULL) != 1)
		errx(EXIT_FAILURE, "cannot swap addresses with the other process");
}

/*
 * The row lies in a buffer, so the scheduler orders the transfer and moves the data for it.
 * Transfers that do not depend on each other are posted in any order, hence the tag.
 */
static void queue_transfer(enum fi_op_type type, const char *name, size_t step, uint32_t *row)
{
	struct fi_op_tagged op = {.ep = ep,
				  .msg = {.msg_iov = &(struct iovec){row, COLUMNS * sizeof(*row)},
					  .iov_count = 1,
					  .tag = step}};
	struct fi_deferred_work work = {.op_type = type, .op.tagged = &op};

	must(ops->submit(
		sched, &(struct fi_weft_task){.type = FI_WEFT_FABRIC, .work = &work, .name = name},
		NULL));
}

static int wake_main(void *const *args, void *finished)
{
	(void)args;
	return sem_post(finished);
}

static void queue_steps(int rank, struct fid_weft_kernel *relax, struct fid_weft_buffer *buffer,
			sem_t *finished)
{
	const struct fi_weft_arg all = {FI_WEFT_INOUT, .buffer = buffer};
	const size_t size = sizeof(*grids);

	must(ops->submit(
		sched,
		&(struct fi_weft_task){.type = FI_WEFT_SYNC,
				       .args = &all,
				       .arg_count = 1,
				       .thresholds = &(struct fi_trigger_threshold){start, 1},
				       .threshold_count = 1},
		NULL));
	for (size_t step = 0; step < STEPS; step++) {
		size_t old = step % 2;
		const struct fi_weft_arg args[] = {
			{FI_WEFT_IN, buffer, old * size, size, NULL},
			{FI_WEFT_INOUT, buffer, !old * size, size, NULL}};

		queue_transfer(FI_OP_TRECV, "receive", step, grids[old][rank ? 0 : ROWS + 1]);
		queue_transfer(FI_OP_TSEND, "send", step, grids[old][rank ? 1 : ROWS]);
		must(ops->submit(sched,
				 &(struct fi_weft_task){.kernel = relax,
							.global = {COLUMNS - 2, ROWS},
							.args = args,
							.arg_count = 2},
				 NULL));
	}
	must(ops->submit(
		sched,
		&(struct fi_weft_task){
			.function = wake_main, .context = finished, .args = &all, .arg_count = 1},
		NULL));
}

static void compute(int rank)
{
	struct fid_weft_kernel *relax;
	struct fid_weft_buffer *buffer;
	struct timespec deadline;
	char log[4096];
	sem_t finished;

	sem_init(&finished, 0, 0);
	must(fi_open_ops(&domain->fid, FI_WEFT_SCHED_OPS, 0, (void **)&ops, NULL));
	must(ops->open(domain, &(struct fi_weft_sched_attr){.cntr = done}, &sched, NULL));
	if (ops->kernel(sched,
			&(struct fi_weft_kernel_attr){source, "relax", NULL, log, sizeof(log)},
			&relax))
		errx(EXIT_FAILURE, "%s", log);
	must(ops->buffer(sched, &(struct fi_weft_buffer_attr){grids, sizeof(grids), NULL},
			 &buffer));
	queue_steps(rank, relax, buffer, &finished);

	must(fi_cntr_add(start, 1));
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += PATIENCE_SECONDS;
	if (sem_timedwait(&finished, &deadline))
		errx(EXIT_FAILURE, "the steps did not finish; %d failed",
		     (int)fi_cntr_readerr(done));

	must(fi_cntr_wait(done, 3 * STEPS + 2, -1));
	must(fi_close(&buffer->fid));
	must(fi_close(&relax->fid));
	must(fi_close(&sched->fid));
}

static void compare_with_serial_run(int rank)
{
	static uint32_t whole[2][2 * ROWS + 2][COLUMNS];

	for (int row = 0; row < 2 * ROWS + 2; row++)
		for (int column = 0; column < COLUMNS; column++)
			whole[0][row][column] = whole[1][row][column] = first_heat(row, column);
	for (int step = 0; step < STEPS; step++) {
		uint32_t(*old)[COLUMNS] = whole[step % 2], (*new)[COLUMNS] = whole[!(step % 2)];

		for (int row = 1; row <= 2 * ROWS; row++)
			for (int i = 1; i < COLUMNS - 1; i++)
				new[row][i] = (old[row][i - 1] + old[row][i + 1] + old[row - 1][i] +
					       old[row + 1][i]) /
					      4;
	}
	if (memcmp(grids[STEPS % 2][1], whole[STEPS % 2][rank * ROWS + 1],
		   ROWS * sizeof(**grids)) != 0)
		errx(EXIT_FAILURE, "process %d differs from the serial result", rank);
}

int main(void)
{
	int channels[2], status = 0;
	pid_t child;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, channels) || (child = fork()) < 0)
		err(EXIT_FAILURE, "cannot start the second process");

	int rank = !child;
	close(channels[!rank]);
	for (int row = 0; row < ROWS + 2; row++)
		for (int column = 0; column < COLUMNS; column++)
			grids[0][row][column] = grids[1][row][column] =
				first_heat(rank * ROWS + row, column);
	connect_to_neighbour(channels[rank]);
	compute(rank);
	compare_with_serial_run(rank);

	struct fid *fids[] = {&ep->fid,	  &av->fid,	&start->fid,
			      &done->fid, &domain->fid, &fabric->fid};
	for (size_t i = 0; i < sizeof(fids) / sizeof(struct fid *); i++)
		must(fi_close(fids[i]));
	fi_freeinfo(info);
	if (child && (waitpid(child, &status, 0) != child || status))
		return EXIT_FAILURE;
	if (child)
		printf("%d steps on two processes match the serial result\n", STEPS);
	return EXIT_SUCCESS;
}
