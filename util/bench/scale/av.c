/* Fills an AV with loopback addresses, none of which is ever used. */
#include <netinet/in.h>

#include "base/address.h"
#include "base/memory_limit.h"
#include "scale.h"

#define TARGET_BYTES 128
#define BATCH 1024

void scale_av(size_t count, const char *link)
{
	static struct weft_address batch[BATCH];
	struct endpoint member;

	if (weft_memory_check(count * TARGET_BYTES))
		fail("av: not enough memory for %zu addresses; lower --count", count);
	member_open(&member, link, 0);

	double descriptors = open_descriptors(), memory = resident_memory();
	double start = clock_seconds();

	for (size_t done = 0, size; done < count; done += size) {
		size = count - done < BATCH ? count - done : BATCH;
		for (size_t i = 0; i < size; i++) {
			batch[i].socket.v4 = (struct sockaddr_in){
				.sin_family = AF_INET,
				.sin_port = htons(1024 + i),
				.sin_addr = {htonl(INADDR_LOOPBACK + done / BATCH)}};
			batch[i].token[i % WEFT_TOKEN_SIZE] = (uint8_t)(done / BATCH) | 1;
		}
		if (fi_av_insert(member.av, batch, size, NULL, 0, NULL) != (int)size)
			fail("av: an insertion failed after %zu addresses", done);
	}
	scale_report("time for a million addresses",
		     (clock_seconds() - start) * 1e6 / (double)count, "s", 1);
	scale_report("memory an address", (resident_memory() - memory) / (double)count, "B",
		     TARGET_BYTES);
	endpoint_poll(&member);
	if (open_descriptors() != descriptors)
		fail("av: inserting addresses opened descriptors");
	endpoint_fini(&member);
}
