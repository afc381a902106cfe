#include "model/sample.h"

const char *const MODE_NAMES[MODE_COUNT] = {"wall", "cpu", "gil", "exception"};
const States MODE_NEEDS[MODE_COUNT] = {0, STATE_ON_CPU, STATE_HOLDS_GIL, STATE_EXCEPTION};
const char *const CAPTURE_NAMES[CAPTURE_COUNT] = {"auto", "preempt", "passive", "stop"};
