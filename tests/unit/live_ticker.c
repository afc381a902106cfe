#include "tests/unit/live_ticker.h"

#include "base/clock.h"

enum { RING_BYTES = 4096 };

LiveTicker *live_ticker_new(const LivePython *python, Memory *memory)
{
    LiveTicker *live = alloc_zeroed(1, sizeof *live);
    live->symbols = symbols_new(1 << 20);
    epochs_init(&live->epochs, live->symbols);
    live->files = thread_files_of(&python->process);
    live->feed = feed_new(&(ProcessInfo){0}, &live->epochs, RING_BYTES);
    ticker_init(&live->ticker,
                &(TickerSetup){&python->process, &python->runtime, memory, &live->files,
                               clock_now_ns, &live->settings, live->feed, NULL});
    Buffer record = {0};
    ring_read(&live->feed->ring, &record); /* the SymbolsRecord */
    symbols_free(live->symbols);
    vec_done(&record);
    return live;
}

void live_ticker_free(LiveTicker *live)
{
    ticker_done(&live->ticker);
    feed_free(live->feed);
    epochs_done(&live->epochs);
    symbols_free(live->symbols);
    free(live);
}
