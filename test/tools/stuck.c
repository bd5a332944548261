/*
 * stuck compute|sleep|poll: two processes that wait for each other for ever, for weft_stat to see.
 * Each posts a receive with the tag 0xa0 + its rank. Rank 0 sends 5 bytes with the tag 0xb1, and
 * 1 MiB with 0xb2. Rank 1 then prints both pids. With "poll", a stream of messages goes on.
 */
#include <err.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define LAST_TAG 0xff
#define ADDRESS_SIZE 64

#define must(call) \
	do { \
		if ((call) < 0) \
			errx(EXIT_FAILURE, "%s failed", #call); \
	} while (0)

static char buffer[1 << 20];
static struct fid_av *av;
static struct fid_cq *cq;
static struct fid_ep *ep;

static void open_endpoint(void)
{
	struct fi_info *hints = fi_allocinfo(), *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;

	hints->caps = FI_TAGGED | FI_DIRECTED_RECV;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->fabric_attr->prov_name = strdup("weft");
	must(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
	must(fi_fabric(info->fabric_attr, &fabric, NULL));
	must(fi_domain(fabric, info, &domain, NULL));
	must(fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &av, NULL));
	must(fi_cq_open(domain, &(struct fi_cq_attr){.wait_obj = FI_WAIT_UNSPEC}, &cq, NULL));
	must(fi_endpoint(domain, info, &ep, NULL));
	must(fi_ep_bind(ep, &av->fid, 0));
	must(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV));
	must(fi_enable(ep));
	fi_freeinfo(info);
	fi_freeinfo(hints);
}

static void meet(int rank, int socket)
{
	char addresses[2][ADDRESS_SIZE] = {{0}};
	size_t size = ADDRESS_SIZE;

	must(fi_getname(&ep->fid, addresses[rank], &size));
	must(write(socket, addresses[rank], ADDRESS_SIZE));
	must(read(socket, addresses[!rank], ADDRESS_SIZE));
	/* Its own first, as MPICH does, so that the peer has index 1 whatever its rank. */
	must(fi_av_insert(av, addresses[rank], 1, NULL, 0, NULL));
	must(fi_av_insert(av, addresses[!rank], 1, NULL, 0, NULL));
}

static void await_completion(void)
{
	struct fi_cq_entry entry;

	must(fi_cq_sread(cq, &entry, 1, NULL, -1));
}

static void pass_message(int rank)
{
	if (rank == 0)
		must(fi_tsend(ep, buffer, 1, NULL, 1, LAST_TAG, NULL));
	else
		must(fi_trecv(ep, buffer, 1, NULL, FI_ADDR_UNSPEC, LAST_TAG, 0, NULL));
	await_completion();
}

static void get_stuck(int rank, int socket)
{
	must(fi_trecv(ep, buffer, 16, NULL, rank ? FI_ADDR_UNSPEC : 1, 0xa0 + rank, 0, NULL));
	if (rank == 0) {
		must(fi_tinject(ep, buffer, 5, 1, 0xb1));
		must(fi_tsend(ep, buffer, sizeof(buffer), NULL, 1, 0xb2, NULL));
	}
	pass_message(rank);
	if (rank == 0) {
		/* Until rank 1 has it all, the connection may need our polling. */
		while (recv(socket, buffer, 1, MSG_DONTWAIT) != 1)
			fi_cq_read(cq, NULL, 0);
		fi_cq_read(cq, NULL, 0);
	}
	must(write(socket, "", 1));
	if (rank == 1) {
		must(read(socket, buffer, 1));
		printf("%d %d\n", getppid(), getpid());
		fflush(stdout);
	}
}

int main(int argc, char **argv)
{
	int sockets[2];

	if (argc != 2)
		errx(EXIT_FAILURE, "usage: stuck compute|sleep|poll");
	must(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets));

	int rank = !fork();
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setenv("PMI_RANK", rank ? "1" : "0", 1);
	open_endpoint();
	meet(rank, sockets[rank]);
	get_stuck(rank, sockets[rank]);
	while (!strcmp(argv[1], "poll")) {
		pass_message(rank);
		usleep(1000);
	}
	if (!strcmp(argv[1], "sleep"))
		await_completion();
	for (;;)
		continue;
}
