/* Reading an endpoint's address, and finding it in messages. */
#include "address.h"

#include "expect.h"

#include <rdma/fi_cm.h>
#include <string.h>

struct address address_of(struct fid_ep *ep)
{
	struct address address = {.size = sizeof(address.bytes)};

	expect_ok(fi_getname(&ep->fid, address.bytes, &address.size));
	return address;
}

struct address_text address_text(const struct address *address)
{
	struct address_text text;

	expect_ok(getnameinfo((const struct sockaddr *)&address->socket, sizeof(address->socket),
			      text.host, sizeof(text.host), text.port, sizeof(text.port),
			      NI_NUMERICHOST | NI_NUMERICSERV));
	return text;
}

void expect_names_address(const char *text, const struct address *address)
{
	struct address_text wanted = address_text(address);

	expect_that(strstr(text, wanted.host) && strstr(text, wanted.port),
		    "\"%s\" does not name host %s and port %s", text, wanted.host, wanted.port);
}
