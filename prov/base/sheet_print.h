/* A sheet as text for people, or as JSON. */
#pragma once

#include "base/sheet.h"

#include <stdio.h>

/* Each table that has rows, aligned, with `prefix` before every line. */
void weft_sheet_print(FILE *out, const struct weft_sheet *sheet, const char *prefix);
/* An object: the cells of the process's row, if there is one, and an array for each table. */
void weft_sheet_print_json(FILE *out, const struct weft_sheet *sheet);
/* Either form, in as few writes as `fd` allows, so that ranks do not interleave. 0 or -errno. */
int weft_sheet_write(int fd, const struct weft_sheet *sheet, const char *prefix, bool json);
