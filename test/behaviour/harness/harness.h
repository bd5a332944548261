/* All that a test file needs. Begin with JOB_TEST in job.h. */
#pragma once

#include "atomic.h"
#include "connection.h"
#include "exchange.h"
#include "expect.h"
#include "heap.h"
#include "job.h"
#include "op.h"
#include "rank.h"
#include "remote.h"
#include "report.h"
#include "sync.h"
