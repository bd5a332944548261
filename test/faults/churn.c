/* The conductor. CHURN_KILLS and CHURN_SEED change the length and the course of a run. */
#include "churn.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEFAULT_KILLS 70

struct conductor {
	struct rank *rank;
	struct churn *churn;
	pid_t pids[SLOTS];
	uint64_t random;
};

static unsigned long number_from(const char *name, unsigned long otherwise)
{
	const char *text = getenv(name);

	return text ? strtoul(text, NULL, 10) : otherwise;
}

static bool one_in(struct conductor *conductor, unsigned chances)
{
	return random_below(&conductor->random, chances) == 0;
}

static void dawdle(struct conductor *conductor)
{
	usleep(random_below(&conductor->random, 1 << random_below(&conductor->random, 14)));
}

static void start_worker(struct conductor *conductor, int slot)
{
	uint64_t seed = random_below(&conductor->random, UINT32_MAX);
	unsigned life = conductor->churn->slots[slot].life;

	conductor->pids[slot] = spawn();
	if (conductor->pids[slot])
		return;
	if (conductor->rank->config == &link_configs[CONFIG_SHM])
		conductor->rank->config->enter();
	churn_work(conductor->rank, conductor->churn, slot, life, seed);
	rank_fini(conductor->rank);
	exit(EXIT_SUCCESS);
}

static void expect_all_running(void)
{
	int status;

	expect_that(waitpid(-1, &status, WNOHANG) == 0, "a worker ended with status %#x", status);
}

#define await(conductor, condition) \
	for (double deadline = now() + 2 * (conductor)->rank->patience; !(condition); \
	     usleep(200)) { \
		expect_all_running(); \
		expect_that(now() < deadline, "never: %s", #condition); \
	}

static void await_contact(struct conductor *conductor, int slot)
{
	const struct slot *slots = conductor->churn->slots;

	for (int survivor = 0; survivor < SURVIVORS; survivor++)
		await(conductor, slots[survivor].reached[slot] == slots[slot].life);
}

/* A worker starts to close when its life ends, so some are killed in the midst of that. */
static void kill_worker(struct conductor *conductor, int slot)
{
	int status;

	conductor->churn->slots[slot].life++;
	if (one_in(conductor, 8))
		dawdle(conductor);
	expect_ok(kill(conductor->pids[slot], SIGKILL));
	expect_equal(waitpid(conductor->pids[slot], &status, 0), conductor->pids[slot]);
	expect_that(status == SIGKILL || status == 0, "a worker ended with status %#x", status);
}

static void close_worker(struct conductor *conductor, int slot)
{
	conductor->churn->slots[slot].life++;
	expect_clean_exit(conductor->pids[slot]);
}

static void kill_and_restart(struct conductor *conductor, int victim)
{
	int stopped = (int)random_below(&conductor->random, 2 * SLOTS);

	if (one_in(conductor, 2))
		await_contact(conductor, victim);
	dawdle(conductor);
	if (stopped < SLOTS) {
		expect_ok(kill(conductor->pids[stopped], SIGSTOP));
		dawdle(conductor);
	}
	kill_worker(conductor, victim);
	if (one_in(conductor, 4))
		dawdle(conductor);
	start_worker(conductor, victim);
	if (stopped < SLOTS) {
		dawdle(conductor);
		expect_ok(kill(conductor->pids[stopped], SIGCONT));
	}
}

JOB_TEST(peers_are_killed_stopped_and_restarted, .ranks = 1, .unopened = true, NEVER_TIME_OUT,
	 .only = ON_SHM | ONCE_PER_LINK, .patience = 30)
{
	struct churn *churn = allocate_shared(sizeof(*churn));
	struct conductor conductor = {self, churn, .random = number_from("CHURN_SEED", 1)};
	unsigned long kills = number_from("CHURN_KILLS", DEFAULT_KILLS);

	set_setting("FI_WEFT_UNEXPECTED_LIMIT", "2m");
	for (int slot = 0; slot < SLOTS; slot++) {
		churn->slots[slot].address = invent_address(self, FIXED_PORT + slot);
		churn->slots[slot].life = 1;
	}
	for (int slot = 0; slot < SLOTS; slot++)
		start_worker(&conductor, slot);
	for (unsigned long done = 0; done < kills; done++) {
		int victim = SURVIVORS + (int)random_below(&conductor.random, SLOTS - SURVIVORS);

		if (one_in(&conductor, 32)) {
			close_worker(&conductor, victim);
			start_worker(&conductor, victim);
		}
		kill_and_restart(&conductor, victim);
		expect_all_running();
	}
	for (int slot = SURVIVORS; slot < SLOTS; slot++)
		await_contact(&conductor, slot);
	churn->ending = true;
	await(&conductor, churn->slots[0].finished && churn->slots[1].finished);
	for (int slot = SLOTS; slot--;)
		close_worker(&conductor, slot);

	expect(churn->slots[0].messages_to_twin && churn->slots[1].messages_to_twin);
	expect(churn->failed > 0);
	printf("%s: %lu kills; %lu operations succeeded and %lu failed\n", self->config->name,
	       kills, churn->succeeded, churn->failed);
}
