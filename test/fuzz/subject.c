/* Opening the subject, and the checks that follow every input. */
#include "subject.h"

#include "api/endpoint.h"
#include "api/queues.h"
#include "link/bind.h"

#include <sched.h>

/* More than the link to itself ever takes of the pool. */
#define OWN_LANES WEFT_MIB
#define PING_TAG 0x70696e67

struct fi_provider *fi_prov_ini(void);

struct subject subject;

static void open_opponent(void)
{
	union weft_socket_address *address = &subject.opponent.socket;

	subject.opponent = subject.station->port.listener.address;
	weft_socket_set_port(address, 0);
	subject.opponent_listener = socket(AF_INET, SOCK_STREAM, 0);
	require(!bind(subject.opponent_listener, &address->any, weft_socket_size(address)));
	require(!listen(subject.opponent_listener, SOMAXCONN));
	*address = weft_socket_name(subject.opponent_listener);
}

static struct fi_info *find_info(struct fi_provider *provider)
{
	struct fi_info *hints = fi_allocinfo(), *info;

	require(hints);
	hints->caps = FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_SOURCE | FI_MULTI_RECV;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	require(!provider->getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
	fi_freeinfo(hints);
	return info;
}

/* Keys 0 and 1: one in a single piece, and one in two. */
static void register_regions(void)
{
	static struct fid_mr *regions[2];
	const uint64_t access = FI_REMOTE_READ | FI_REMOTE_WRITE;
	static struct iovec pieces[] = {{.iov_len = REGION_SIZE}, {.iov_len = 13}};

	for (size_t i = 0; i < count_of(pieces); i++)
		pieces[i].iov_base = calloc(1, pieces[i].iov_len);
	for (size_t key = 0; key < count_of(regions); key++)
		require(!fi_mr_regv(subject.domain, pieces, key + 1, access, 0, key, 0,
				    &regions[key], NULL));
}

void subject_open(void)
{
	static struct fid_fabric *fabric;
	struct fi_info *info;
	struct fid_av *av;

	setenv("FI_WEFT_IFACE", "127.0.0.1", 1);
	setenv("FI_WEFT_LINKS", "shm,tcp", 1);
	/* The local peer is this process, which must not copy to addresses from the input. */
	setenv("FI_WEFT_DIRECT_COPY", "off", 1);
	setenv("FI_PROVIDER", "none", 1);
	require(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, NULL, &info) == -FI_ENODATA);

	struct fi_provider *provider = fi_prov_ini();

	info = find_info(provider);
	info->fabric_attr->api_version = FI_VERSION(1, 17);
	require(!provider->fabric(info->fabric_attr, &fabric, NULL));
	require(!fi_domain(fabric, info, &subject.domain, NULL));
	require(!fi_av_open(subject.domain, &(struct fi_av_attr){0}, &av, NULL));
	require(!fi_cq_open(subject.domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_TAGGED},
			    &subject.cq, NULL));
	require(!fi_endpoint(subject.domain, info, &subject.ep, NULL));
	require(!fi_ep_bind(subject.ep, &av->fid, 0));
	require(!fi_ep_bind(subject.ep, &subject.cq->fid, FI_TRANSMIT | FI_RECV));
	require(!fi_enable(subject.ep));
	fi_freeinfo(info);
	subject.station = weft_ep_of(&subject.ep->fid)->station;
	register_regions();
	open_opponent();
	require(fi_av_insert(av, &subject.station->port.listener.address, 1, NULL, 0, NULL) == 1);
	require(fi_av_insert(av, &subject.opponent, 1, NULL, 0, NULL) == 1);
	subject_recover();
}

struct ticket *ticket_for(struct ticket *ticket)
{
	require(!ticket->pending);
	*ticket = (struct ticket){.pending = true};
	return ticket;
}

static bool take_entry(void)
{
	struct fi_cq_err_entry entry = {0};
	bool worked;
	ssize_t count = weft_cq_read(&weft_cq_of(&subject.cq->fid)->queue, (uint8_t *)&entry, 1,
				     NULL, &worked);

	/* Now and then fi_cq_read repeats a read that did no work, and would lose this entry. */
	require(count <= 0 || worked);
	if (count == -FI_EAGAIN)
		return false;
	require(count == 1 || (count == -FI_EAVAIL && fi_cq_readerr(subject.cq, &entry, 0) == 1));

	struct ticket *ticket = entry.op_context;

	require(ticket ? ticket->pending : entry.flags & (FI_REMOTE_READ | FI_REMOTE_WRITE));
	if (ticket) {
		ticket->pending = ticket->many && !(entry.flags & FI_MULTI_RECV);
		ticket->error = entry.err;
	}
	return true;
}

void subject_poll(void)
{
	while (take_entry() || weft_station_progress(subject.station) || take_entry())
		continue;
}

/* libFuzzer's timeout catches a wait that never ends. */
void subject_await(const struct ticket *ticket)
{
	while (subject_poll(), ticket->pending)
		sched_yield();
}

static bool has_other_links(void)
{
	struct weft_port *port = &subject.station->port;
	struct weft_link *link;
	bool found;

	weft_service_lock();
	found = port->listener.callers || port->shm.remnants;
	DL_FOREACH(port->links, link)
		found |= link->incarnation != port->incarnation;
	weft_service_unlock();
	return found;
}

static void discard_messages(void)
{
	struct ticket ticket = {0};

	for (int tagged = 0; tagged < 2; tagged++) {
		do {
			ticket_for(&ticket);
			require(!(tagged ? fi_trecv(subject.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, 0,
						    UINT64_MAX, &ticket)
					 : fi_recv(subject.ep, NULL, 0, NULL, FI_ADDR_UNSPEC,
						   &ticket)));
			fi_cancel(&subject.ep->fid, &ticket);
			subject_await(&ticket);
		} while (ticket.error != FI_ECANCELED);
	}
}

static void ping_itself(void)
{
	static uint64_t sent;
	struct ticket send = {0}, receive = {0};
	uint64_t received = 0;

	sent++;
	require(!fi_trecv(subject.ep, &received, sizeof(received), NULL, FI_ADDR_UNSPEC, PING_TAG,
			  0, ticket_for(&receive)));
	require(!fi_tsend(subject.ep, &sent, sizeof(sent), NULL, ITSELF, PING_TAG,
			  ticket_for(&send)));
	subject_await(&send);
	subject_await(&receive);
	require(!send.error && !receive.error && received == sent);
}

/* With a fresh pool, an input finds the same operation under the same id each time. */
static void renew_operations(void)
{
	struct weft_pool *pool = subject.station->ops;
	const struct weft_pooled *pooled;

	for (uint32_t id = 0; (pooled = weft_pool_at(pool, id)); id++)
		require(container_of(pooled, struct weft_op, pooled)->role == WEFT_UNUSED);
	weft_pool_fini(pool);
	*pool = WEFT_POOL_INIT(struct weft_op, pooled, WEFT_QUEUE_LIMIT);
}

void subject_recover(void)
{
	while (subject_poll(), has_other_links())
		sched_yield();
	discard_messages();
	ping_itself();
	require(!subject.station->held);
	require(subject.station->port.shm.pool.used < OWN_LANES);
	renew_operations();
}
