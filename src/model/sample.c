#include "model/sample.h"

#include "model/gauges.h"
#include "model/wait.h"

const char *const MODE_NAMES[MODE_COUNT] = {"wall", "cpu", "gil", "exception"};
const States MODE_NEEDS[MODE_COUNT] = {0, STATE_ON_CPU, STATE_HOLDS_GIL, STATE_EXCEPTION};
const char *const CAPTURE_NAMES[CAPTURE_COUNT] = {"auto", "preempt", "passive", "stop", "kernel"};
const char *const TASK_RUNTIME_NAMES[TASK_RUNTIME_COUNT] = {"asyncio", "greenlet", "trio", "other"};

#define X(id, name) name,
const char *const WAIT_KIND_NAMES[WAIT_KIND_COUNT] = {WAIT_KINDS(X)};
#undef X

#define X(id, key, unit, is_total, words) {key, unit, is_total, words},
const GaugeInfo GAUGE_INFO[GAUGE_KIND_COUNT] = {GAUGES(X)};
#undef X
