/*
 * A peer is unreachable when its kernel stops answering. TCP_USER_TIMEOUT cannot tell that: it also
 * ends a connection whose peer is merely stopped with a full window.
 */
#include "base/log.h"
#include "link/port.h"
#include "link/tcp/link.h"

#include <linux/sockios.h>
#include <linux/tcp.h>
#include <sys/ioctl.h>

#define LOOKS_PER_PROBE 2

#ifndef TCP_RTO_MAX_MS
#define TCP_RTO_MAX_MS 44
#endif

static void set_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

uint8_t weft_tcp_probe_seconds(const struct weft_settings *settings)
{
	return weft_max(1, weft_min(settings->peer_timeout / WEFT_SECOND / 4, 120));
}

void weft_tcp_tune(struct weft_link *link)
{
	int fd = link->socket.fd, seconds = link->tcp->probe_seconds;

	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
	/* A listener that closes as we connect may send no reset, and it is the one to speak first.
	 */
	set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, link->dialed && !link->spoken ? 1 : seconds);
	set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, seconds);
	set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, 127);
	set_option(fd, IPPROTO_TCP, TCP_RTO_MAX_MS, 1000 * seconds);
}

static bool awaits_answer(const struct tcp_info *info)
{
	/* Probes of a full window are rare, so one may have been lost by chance. */
	if (!info->tcpi_snd_wnd)
		return info->tcpi_probes >= 2;
	return info->tcpi_probes || info->tcpi_unacked;
}

/*
 * Before Linux 6.15, probes of a full window back off to two minutes. But the peer's kernel sends
 * keepalives of its own, unless it has bytes that we do not take.
 */
static bool misses_keepalives(struct weft_link *link, const struct tcp_info *info, uint64_t limit)
{
	struct weft_tcp_link *tcp = link->tcp;
	uint64_t interval = tcp->probe_seconds * WEFT_SECOND, now = weft_now();
	int unread = 0;

	if (info->tcpi_segs_in != tcp->segments || !info->tcpi_segs_in || info->tcpi_snd_wnd ||
	    ioctl(link->socket.fd, SIOCINQ, &unread) || unread)
		tcp->segment_at = now - interval / LOOKS_PER_PROBE;
	tcp->segments = info->tcpi_segs_in;
	return now - tcp->segment_at >= weft_max(limit, 3 * interval);
}

uint64_t weft_tcp_check(struct weft_link *link)
{
	struct weft_tcp_link *tcp = link->tcp;
	uint64_t timeout = link->port->settings->peer_timeout, now = weft_now();
	/* The verdict takes two looks, and comes within the timeout. */
	uint64_t limit = timeout - weft_min(3 * WEFT_PORT_TICK, timeout / 2);
	struct tcp_info info = {0};
	socklen_t size = sizeof(info);

	if (now < tcp->next_check ||
	    getsockopt(link->socket.fd, IPPROTO_TCP, TCP_INFO, &info, &size))
		return tcp->next_check;

	uint64_t silence =
		weft_min(info.tcpi_last_ack_recv, info.tcpi_last_data_recv) * WEFT_MILLISECOND;
	bool missed = misses_keepalives(link, &info, limit);
	bool suspect = silence >= limit && (missed || awaits_answer(&info));

	if (suspect && tcp->suspect)
		weft_link_end(link, FI_ETIMEDOUT, "its host was silent for FI_WEFT_PEER_TIMEOUT");
	tcp->suspect = suspect;
	tcp->next_check = now + weft_min(limit - weft_min(silence, limit),
					 tcp->probe_seconds * WEFT_SECOND / LOOKS_PER_PROBE);
	return tcp->next_check;
}
