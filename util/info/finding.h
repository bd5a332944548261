/* How weft_info prints what it finds, and ways to find it. */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>

enum verdict {
	VERDICT_OK,
	VERDICT_OFF,	 /* A setting says so. */
	VERDICT_NONE,	 /* This machine has no such thing. */
	VERDICT_LIMITED, /* Weft works, but not at its best. */
	VERDICT_FAILED,	 /* Jobs will fail. */
};

void heading(const char *title);
WEFT_PRINTF(3) void finding(const char *subject, enum verdict verdict, const char *format, ...);
/* What to do about the last finding. */
WEFT_PRINTF(1) void remedy(const char *format, ...);
bool anything_failed(void);

struct first_line {
	char text[128];
};

/* Empty if the file cannot be read. */
struct first_line first_line_of(const char *path);

/* What `probe` returns (0 to 255) in a child process; or minus the signal that ends it. */
int in_child(int (*probe)(void));
