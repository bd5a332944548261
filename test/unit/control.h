/* A clean environment, a private network and an open domain, for the control plane's suites. */
#pragma once

#include "base/address.h"
#include "unit.h"

#include <rdma/fi_domain.h>

#define API_VERSION FI_VERSION(1, 17)

/* Unsets every FI_WEFT_* variable. */
void clear_settings(void);

/* Makes libfabric set up its log and its list of variables. */
void start_libfabric(void);

/* Moves the test into a network namespace of its own, with only loopback up. */
void enter_private_network(void);
/* Runs lines of ip(8) commands there. */
void run_ip(const char *commands);
/* A veth device that is up, has a carrier and has the address `cidr`. */
void add_device(const char *name, const char *cidr);
void await_carrier(const char *name);

/* From an IP address as text; every byte of the token is `token`. */
struct weft_address make_address(const char *host, uint16_t port, uint8_t token);

struct opened {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
};

/* On loopback. `hints` may be NULL. */
struct opened open_domain(const struct fi_info *hints);
void close_domain(struct opened *opened);
struct fid_eq *open_eq(const struct opened *opened, enum fi_wait_obj wait_kind);

bool is_readable(int fd);
