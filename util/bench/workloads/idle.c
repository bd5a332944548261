/* Side 0 waits in one blocking read while side 1 sleeps for a millisecond an iteration. */
#include <poll.h>

#include "../worker.h"

void run_idle(struct worker *worker, uint64_t iterations)
{
	if (worker->side == 0) {
		endpoint_await_signal(&worker->endpoint);
		return;
	}
	poll(NULL, 0, (int)iterations);
	endpoint_signal(&worker->endpoint);
}
