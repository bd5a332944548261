/* A station's statistics, and what waits in its queues. */
#pragma once

#include "base/survey.h"

weft_describer weft_station_describe;
