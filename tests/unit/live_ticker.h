/* A Ticker on a real interpreter, with no sampler thread and no aggregator. */
#pragma once

#include "sampler/ticker.h"
#include "tests/unit/live_python.h"

typedef struct {
    ThreadFiles files;
    SamplerSettings settings;
    Feed *feed;
    Ticker ticker;
    Symbols *symbols;
    Epochs epochs;
} LiveTicker;

/* It borrows both, and reads through `memory`. Its ring is small, and starts empty. */
LiveTicker *live_ticker_new(const LivePython *python, Memory *memory);
void live_ticker_free(LiveTicker *live);
