/* Writes results to stdout. */
#pragma once

#include "results.h"

void print_table(const struct results *results);
void print_csv_header(void);
void print_csv(const struct results *results);
