/* The ranks' stderr, and the FI_WEFT_REPORT counters that closing an object prints there. */
#pragma once

#include "board.h"

#define ANY_LINK NULL

int log_create(void);
/* The caller frees the text. */
char *log_read(const struct board *board, int rank);
void expect_logged(const struct board *board, int rank, const char *text);

/* A counter, summed over the endpoints or CQs that the rank has closed so far. */
uint64_t link_report(const struct board *board, int rank, const char *link, const char *key);
uint64_t rcache_report(const struct board *board, int rank, const char *key);
uint64_t cq_report(const struct board *board, int rank, const char *key);
