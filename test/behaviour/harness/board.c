/* Sleeping until the board changes. A futex, unlike a condition variable, survives killed ranks. */
#include "board.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

void board_announce(struct board *board)
{
	board->changes++;
	syscall(SYS_futex, &board->changes, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void board_sleep(struct board *board, unsigned seen)
{
	syscall(SYS_futex, &board->changes, FUTEX_WAIT, seen, NULL, NULL, 0);
}
