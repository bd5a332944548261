/* How the plugin with failing calls asks the test program for its orders. */
#pragma once

#include <stdbool.h>

bool injection_is_due(const char *call);
